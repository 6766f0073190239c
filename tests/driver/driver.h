/* The part of the CUDA driver API that this test calls, and the test's own helpers.
   The driver is loaded at run time, so the program builds without a toolkit. */
#ifndef DRIVER_H
#define DRIVER_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned long long Address;
typedef struct Context *Context;
typedef struct Module *Module;
typedef struct Function *Function;
typedef struct Link *Link;
typedef struct Stream *Stream;
typedef struct Event *Event;

#define LEGACY_STREAM ((Stream)1)
#define PER_THREAD_STREAM ((Stream)2)
#define EXTRA_BUFFER ((void *)1)
#define EXTRA_SIZE ((void *)2)
enum { NON_BLOCKING = 1 };
enum { BLOCKING_SYNC = 1, NO_TIMING = 2, INTERPROCESS = 4 };
enum { PORTABLE = 1, DEVICE_MAP = 2, WRITE_COMBINED = 4 };
enum { ATTACH_GLOBAL = 1, ATTACH_HOST = 2 };
enum { INFO_LOG = 3, INFO_LOG_SIZE = 4, ERROR_LOG = 5, ERROR_LOG_SIZE = 6 };
enum { INPUT_PTX = 1 };
enum { LIMIT_STACK, LIMIT_PRINTF, LIMIT_HEAP };
enum {
  POINTER_CONTEXT = 1, POINTER_TYPE, POINTER_DEVICE, POINTER_HOST,
  POINTER_IS_MANAGED = 8, POINTER_ORDINAL, POINTER_RANGE_START = 11, POINTER_RANGE_SIZE
};
enum { MAX_THREADS, SHARED_BYTES, CONST_BYTES, MAX_DYNAMIC_SHARED = 8 };

/* Name, suffix of the exported symbol, parameters. */
#define DRIVER_API(X) \
  X(cuInit, "", unsigned) \
  X(cuDriverGetVersion, "", int *) \
  X(cuGetErrorName, "", int, const char **) \
  X(cuGetErrorString, "", int, const char **) \
  X(cuDeviceGet, "", int *, int) \
  X(cuDeviceGetCount, "", int *) \
  X(cuDeviceGetName, "", char *, int, int) \
  X(cuDeviceGetAttribute, "", int *, int, int) \
  X(cuDeviceTotalMem, "_v2", size_t *, int) \
  X(cuDevicePrimaryCtxRetain, "", Context *, int) \
  X(cuDevicePrimaryCtxRelease, "_v2", int) \
  X(cuDevicePrimaryCtxReset, "_v2", int) \
  X(cuDevicePrimaryCtxGetState, "", int, unsigned *, int *) \
  X(cuDevicePrimaryCtxSetFlags, "_v2", int, unsigned) \
  X(cuCtxCreate, "_v2", Context *, unsigned, int) \
  X(cuCtxDestroy, "_v2", Context) \
  X(cuCtxGetCurrent, "", Context *) \
  X(cuCtxSetCurrent, "", Context) \
  X(cuCtxPushCurrent, "_v2", Context) \
  X(cuCtxPopCurrent, "_v2", Context *) \
  X(cuCtxGetDevice, "", int *) \
  X(cuCtxGetFlags, "", unsigned *) \
  X(cuCtxGetLimit, "", size_t *, int) \
  X(cuCtxSetLimit, "", int, size_t) \
  X(cuCtxSynchronize, "", void) \
  X(cuMemGetInfo, "_v2", size_t *, size_t *) \
  X(cuMemAlloc, "_v2", Address *, size_t) \
  X(cuMemAllocManaged, "", Address *, size_t, unsigned) \
  X(cuMemAllocHost, "_v2", void **, size_t) \
  X(cuMemHostAlloc, "", void **, size_t, unsigned) \
  X(cuMemFree, "_v2", Address) \
  X(cuMemFreeHost, "", void *) \
  X(cuMemHostRegister, "_v2", void *, size_t, unsigned) \
  X(cuMemHostUnregister, "", void *) \
  X(cuMemHostGetDevicePointer, "_v2", Address *, void *, unsigned) \
  X(cuMemGetAddressRange, "_v2", Address *, size_t *, Address) \
  X(cuPointerGetAttribute, "", void *, int, Address) \
  X(cuMemcpy, "", Address, Address, size_t) \
  X(cuMemcpyAsync, "", Address, Address, size_t, Stream) \
  X(cuMemcpyHtoD, "_v2", Address, const void *, size_t) \
  X(cuMemcpyDtoH, "_v2", void *, Address, size_t) \
  X(cuMemcpyDtoD, "_v2", Address, Address, size_t) \
  X(cuMemcpyHtoDAsync, "_v2", Address, const void *, size_t, Stream) \
  X(cuMemcpyDtoHAsync, "_v2", void *, Address, size_t, Stream) \
  X(cuMemcpyDtoDAsync, "_v2", Address, Address, size_t, Stream) \
  X(cuMemsetD8, "_v2", Address, unsigned char, size_t) \
  X(cuMemsetD16, "_v2", Address, unsigned short, size_t) \
  X(cuMemsetD32, "_v2", Address, unsigned, size_t) \
  X(cuMemsetD8Async, "", Address, unsigned char, size_t, Stream) \
  X(cuModuleLoad, "", Module *, const char *) \
  X(cuModuleLoadData, "", Module *, const void *) \
  X(cuModuleLoadDataEx, "", Module *, const void *, unsigned, int *, void **) \
  X(cuModuleUnload, "", Module) \
  X(cuModuleGetFunction, "", Function *, Module, const char *) \
  X(cuModuleGetGlobal, "_v2", Address *, size_t *, Module, const char *) \
  X(cuLinkCreate, "_v2", unsigned, int *, void **, Link *) \
  X(cuLinkAddData, "_v2", Link, int, const void *, size_t, const char *, unsigned, int *, void **) \
  X(cuLinkComplete, "", Link, void **, size_t *) \
  X(cuLinkDestroy, "", Link) \
  X(cuFuncGetAttribute, "", int *, int, Function) \
  X(cuFuncSetAttribute, "", Function, int, int) \
  X(cuLaunchKernel, "", Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Stream, void **, void **) \
  X(cuLaunchHostFunc, "", Stream, void (*)(void *), void *) \
  X(cuStreamCreate, "", Stream *, unsigned) \
  X(cuStreamDestroy, "_v2", Stream) \
  X(cuStreamGetFlags, "", Stream, unsigned *) \
  X(cuStreamQuery, "", Stream) \
  X(cuStreamSynchronize, "", Stream) \
  X(cuStreamWaitEvent, "", Stream, Event, unsigned) \
  X(cuStreamAddCallback, "", Stream, void (*)(Stream, int, void *), void *, unsigned) \
  X(cuEventCreate, "", Event *, unsigned) \
  X(cuEventDestroy, "_v2", Event) \
  X(cuEventRecord, "", Event, Stream) \
  X(cuEventQuery, "", Event) \
  X(cuEventSynchronize, "", Event) \
  X(cuEventElapsedTime, "", float *, Event, Event)

#define DECLARE(name, suffix, ...) extern int (*name)(__VA_ARGS__);
DRIVER_API(DECLARE)

/* Prints a call and its result code, and is true if it succeeded. */
#define TRY(call) report(#call, call)
/* Makes a call that only prepares the test, and ends the section if it fails. */
#define MUST(call) require(#call, call)
/* Prints an expression and its value. */
#define SHOW(value) printf("  %s = %lld\n", #value, (long long)(value))

#define PTX_HEADER ".version 6.0\n.target sm_52\n.address_size 64\n"

int report(const char *call, int result);
void require(const char *call, int result);
const char *error_name(int result);

/* Initialises the driver and makes a new context current. */
Context start(void);
/* Loads `ptx` and returns its kernel `name`. */
Function kernel(const char *ptx, const char *name);
/* Launches one thread with one 64-bit argument. */
int launch(Function function, Stream stream, Address argument);
/* The 32 bits at a device address. */
unsigned word_at(Address address);
/* A kernel that stores 7 at the address that it is given. */
Function store_seven(void);

/* Each section runs in a process of its own. */
#define SECTIONS(X) \
  X(error_names) X(before_init) X(without_context) X(devices) X(context_stack) \
  X(primary_context) X(destroyed_context) X(limits) \
  X(allocation) X(copies) X(memsets) X(pinned) X(registered) X(managed) X(pointer_attributes) \
  X(modules) X(linking) X(launch_shapes) X(launch_parameters) \
  X(not_a_module) X(bad_syntax) X(bad_opcode) X(future_version) X(unresolved_at_load) \
  X(unresolved_at_link) X(defined_twice) \
  X(streams) X(events) X(inside_stream_callback) X(inside_host_function) \
  X(trap) X(failed_assert) X(illegal_address) X(pageable_address) X(misaligned_address) \
  X(misaligned_shared) X(shared_overrun) X(stack_overflow) X(callbacks_after_fault) \
  X(reset_after_fault) X(other_context_after_fault)

#define DECLARE_SECTION(name) void section_##name(void);
SECTIONS(DECLARE_SECTION)

#endif
