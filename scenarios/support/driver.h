/* The part of the CUDA driver API that the scenarios call, so that they build without a toolkit. */
#ifndef DRIVER_H
#define DRIVER_H

#include <stdio.h>
#include <stdlib.h>

typedef int CUresult;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;

CUresult cuInit(unsigned flags);
CUresult cuGetErrorName(CUresult error, const char **name);
CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, int device);
CUresult cuCtxSynchronize(void);
CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes);
CUresult cuMemAllocHost_v2(void **address, size_t bytes);
CUresult cuMemHostRegister_v2(void *address, size_t bytes, unsigned flags);
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t words, CUstream stream);
CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream);
CUresult cuModuleLoad(CUmodule *module, const char *path);
CUresult cuModuleLoadData(CUmodule *module, const void *text);
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name);
CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra);
CUresult cuLaunchHostFunc(CUstream stream, void (*function)(void *), void *data);
CUresult cuStreamCreate(CUstream *stream, unsigned flags);
CUresult cuStreamSynchronize(CUstream stream);

/* Exits with status 1 if the call fails. */
#define CHECK(call) check(call, #call)

static inline void check(CUresult result, const char *call) {
  if (result != 0) {
    const char *name = "an unknown error";
    cuGetErrorName(result, &name);
    fprintf(stderr, "%s gave %s\n", call, name);
    exit(1);
  }
}

/* Makes a context on the first GPU, and returns a new stream in it. */
static inline CUstream start_driver(void) {
  CUcontext context;
  CUstream stream;
  CHECK(cuInit(0));
  CHECK(cuCtxCreate_v2(&context, 0, 0));
  CHECK(cuStreamCreate(&stream, 0));
  return stream;
}

/* Queues one thread of a kernel whose PTX is `body`, with `address` in the register %address.
   Its line information names the call. */
#define launch(stream, body, address) launch_at(__FILE__, __LINE__, stream, body, address)

static inline void launch_at(const char *file, int line, CUstream stream, const char *body,
                             CUdeviceptr address) {
  char text[4096];
  CUmodule module;
  CUfunction kernel;
  void *parameters[] = {&address};
  snprintf(text, sizeof text,
           ".version 6.0\n.target sm_70\n.address_size 64\n.file 1 \"%s\"\n"
           ".entry kernel(.param .u64 address) {\n"
           ".reg .u64 %%address; .reg .u32 %%r<4>; .reg .pred %%p;\n"
           "ld.param.u64 %%address, [address];\n.loc 1 %d 0\n%s\nret;\n}\n",
           file, line, body);
  CHECK(cuModuleLoadData(&module, text));
  CHECK(cuModuleGetFunction(&kernel, module, "kernel"));
  CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL));
}

#endif
