// Two kernels take 100 turns each. Whichever is held back, the other does not spin for long.
//@ flags: -lcuda
//@ options: --max-steps 5000
//@ stdout: 200
//@ explore: 12
#include "driver.h"

#define PLAYER(first)                                                                \
  "mov.u32 %r0, " first ";"                                                          \
  "wait: ld.volatile.u32 %r1, [%address]; setp.ne.u32 %p, %r1, %r0; @%p bra wait;"   \
  "red.add.u32 [%address], 1; add.u32 %r0, %r0, 2; setp.lt.u32 %p, %r0, 200; @%p bra wait;"

int main(void) {
  CUstream even = start_driver(), odd;
  int *turn;
  CHECK(cuStreamCreate(&odd, 0));
  CHECK(cuMemAllocHost_v2((void **)&turn, sizeof *turn));
  *turn = 0;
  launch(even, PLAYER("0"), (CUdeviceptr)turn);
  launch(odd, PLAYER("1"), (CUdeviceptr)turn);
  CHECK(cuCtxSynchronize());
  printf("%d\n", *turn);
}
