// One kernel takes a lock over and over to look at a flag, and holds it for much of the time.
// Another needs that lock to set the flag. Both go round in circles, and yet it is no hang.
//@ flags: -lcuda
//@ explore: 6
#include <unistd.h>

#include "driver.h"

#define LOCK "lock: atom.cas.b32 %r0, [%address], 0, 1; setp.ne.u32 %p, %r0, 0; @%p bra lock;"
#define UNLOCK "atom.exch.b32 %r0, [%address], 0;"
#define TWO_TURNS "mov.u32 %r1, 2; work: sub.u32 %r1, %r1, 1; setp.ne.u32 %p, %r1, 0; @%p bra work;"
#define POLL LOCK TWO_TURNS "ld.u32 %r2, [%address+4];" UNLOCK "setp.eq.u32 %p, %r2, 0; @%p bra lock;"

int main(void) {
  CUstream poller = start_driver(), setter;
  CUdeviceptr words;
  CHECK(cuStreamCreate(&setter, 0));
  CHECK(cuMemAlloc_v2(&words, 8));
  /* The poller may be stopped with the lock or without it, according to the turns that come first. */
  const char *pollers[] = {POLL, "{" TWO_TURNS "}" POLL};
  for (int i = 0; i < 2; i++) {
    CHECK(cuMemsetD32Async(words, 0, 2, NULL));
    launch(poller, pollers[i], words);
    usleep(10000);
    launch(setter, LOCK "st.u32 [%address+4], 1;" UNLOCK, words);
    CHECK(cuCtxSynchronize());
  }
}
