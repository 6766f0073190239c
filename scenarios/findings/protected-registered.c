// A kernel can do with a registered page only what the page's protection allows at the time.
//@ flags: -lcuda
//@ stdout: 7
#include <sys/mman.h>

#include "driver.h"

int main(void) {
  CUstream stream = start_driver();
  int *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(cuMemHostRegister_v2(page, 4096, 0));
  mprotect(page, 4096, PROT_READ | PROT_WRITE);
  launch(stream, "st.u32 [%address], 7;", (CUdeviceptr)page);
  CHECK(cuStreamSynchronize(stream));
  printf("%d\n", *page);
  mprotect(page, 4096, PROT_READ);
  launch(stream, "ld.u32 %r0, [%address];", (CUdeviceptr)page);
  launch(stream, "st.u32 [%address], 8;", (CUdeviceptr)page); //~ out-of-bounds: which is read-only
  CHECK(cuStreamSynchronize(stream));
}
