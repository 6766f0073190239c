// The only thread spins on what a copy and a callback write. Driver calls leave its errno and its
// floating-point mode alone.
//@ flags: -lcuda
//@ stdout: copied 7, called 8
//@ explore: 30
#include <assert.h>
#include <errno.h>
#include <xmmintrin.h>

#include "driver.h"

static volatile int called;

static void callback(void *copied) { called = *(int *)copied + 1; }

int main(void) {
  CUstream stream = start_driver();
  CUdeviceptr word;
  volatile int *pinned;
  CHECK(cuMemAlloc_v2(&word, 4));
  CHECK(cuMemAllocHost_v2((void **)&pinned, 4));
  *pinned = 0;

  unsigned mode = _mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_ROUND_UP;
  _mm_setcsr(mode);
  errno = EDOM;
  CHECK(cuMemsetD32Async(word, 7, 1, stream));
  CHECK(cuMemcpyDtoHAsync_v2((void *)pinned, word, 4, stream));
  while (!*pinned) {}
  assert(errno == EDOM && _mm_getcsr() == mode);

  CHECK(cuLaunchHostFunc(stream, callback, (void *)pinned));
  while (!called) {}
  printf("copied %d, called %d\n", *pinned, called);
}
