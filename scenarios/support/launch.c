/* launch FILE.ptx [BLOCKS [THREADS]]
   Runs the kernel `scenario`, whose one parameter is the address of 1,024 bytes of zeros. */
#include "driver.h"

int main(int argc, char **argv) {
  unsigned blocks = argc > 2 ? atoi(argv[2]) : 1, threads = argc > 3 ? atoi(argv[3]) : 1;
  CUstream stream = start_driver();
  CUmodule module;
  CUfunction kernel;
  CUdeviceptr buffer;
  void *parameters[] = {&buffer};

  CHECK(cuModuleLoad(&module, argv[1]));
  CHECK(cuModuleGetFunction(&kernel, module, "scenario"));
  CHECK(cuMemAlloc_v2(&buffer, 1024));
  CHECK(cuMemsetD32Async(buffer, 0, 256, stream));
  CHECK(cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, NULL));
  CHECK(cuCtxSynchronize());
  return 0;
}
