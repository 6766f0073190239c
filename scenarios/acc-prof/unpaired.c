// A callback leaves by longjmp, so the wait that it was told of never ends.
//@ flags: -fopenacc
//@ options: --runtime builtin
#include <acc_prof.h>
#include <setjmp.h>

static jmp_buf escape;
static int value;

static void give_up(acc_prof_info *prof, acc_event_info *event, acc_api_info *api) { longjmp(escape, 1); }

static void flush(acc_prof_info *prof, acc_event_info *event, acc_api_info *api) {
  acc_prof_register(acc_ev_wait_start, give_up, acc_reg);
  if (!setjmp(escape))
    acc_wait_all();
  acc_prof_unregister(acc_ev_wait_start, give_up, acc_reg);
}

int main(void) {
  acc_copyin_async(&value, sizeof value, 1);
  acc_prof_register(acc_ev_update_start, flush, acc_reg);
  acc_update_self(&value, sizeof value); //~ tool-protocol: `acc_ev_update` ends while `acc_ev_wait`
}
