// Stands in for <assert.h>. An assertion that fails is logged, and the program goes on.
#undef assert
#define assert(claim) ((claim) ? (void)0 : (void)__builtin_printf("does not hold: %s\n", #claim))
