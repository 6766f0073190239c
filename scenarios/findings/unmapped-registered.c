// The host frees a buffer that it has registered, and a kernel then uses it.
//@ flags: -lcuda
#include "driver.h"

int main(void) {
  CUstream stream = start_driver();
  void *buffer = malloc(1 << 20);
  CUdeviceptr address = (CUdeviceptr)buffer;
  CHECK(cuMemHostRegister_v2(buffer, 1 << 20, 0));
  free(buffer);
  launch(stream, "st.u32 [%address], 1;", address); //~ use-after-free: the host has unmapped
  CHECK(cuStreamSynchronize(stream));
}
