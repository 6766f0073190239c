/* Lets one source be both CUDA C++ and OpenCL C. Each side uses its own default maths mode. */

#ifdef __CUDACC__
typedef unsigned char uchar;
typedef unsigned int uint;
typedef unsigned long ulong;
#define KERNEL extern "C" __global__ void
#define FUNCTION static __device__
#define GLOBAL
#define SHARED __shared__
#define LOCAL_X ((int)threadIdx.x)
#define LOCAL_Y ((int)threadIdx.y)
#define BLOCK_X ((int)blockIdx.x)
#define BLOCK_Y ((int)blockIdx.y)
#define GLOBAL_X ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define GLOBAL_Y ((int)(blockIdx.y * blockDim.y + threadIdx.y))
#define BARRIER() __syncthreads()
#define ATOMIC_ADD atomicAdd
#else
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define KERNEL __kernel void
#define FUNCTION static
#define GLOBAL __global
#define SHARED __local
#define LOCAL_X ((int)get_local_id(0))
#define LOCAL_Y ((int)get_local_id(1))
#define BLOCK_X ((int)get_group_id(0))
#define BLOCK_Y ((int)get_group_id(1))
#define GLOBAL_X ((int)get_global_id(0))
#define GLOBAL_Y ((int)get_global_id(1))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define ATOMIC_ADD atomic_add
#endif
