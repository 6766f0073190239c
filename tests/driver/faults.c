/* The codes that device faults give, and the calls that fail after one. */
#include "driver.h"

#define KERNEL(declarations, body) \
  PTX_HEADER declarations ".entry k(.param .u64 p) { .reg .u64 a, b; .reg .u32 v;\n" \
                          "ld.param.u64 a, [p];\n" body "\nret; }"

static void fault(const char *ptx, Address argument) {
  Function function = kernel(ptx, "k");
  TRY(launch(function, NULL, argument));
  TRY(cuCtxSynchronize());
  TRY(cuCtxSynchronize());
}

void section_trap(void) {
  start();
  fault(KERNEL("", "trap;"), 0);
}

void section_failed_assert(void) {
  start();
  fault(KERNEL(".extern .func __assertfail(.param .b64 message, .param .b64 file,\n"
               "  .param .b32 line, .param .b64 function, .param .b64 width);\n"
               ".global .b8 text[2] = {120, 0};\n",
               "{ .param .b64 m; .param .b64 f; .param .b32 l; .param .b64 n; .param .b64 w;\n"
               "cvta.global.u64 b, text; st.param.b64 [m], b; st.param.b64 [f], b;\n"
               "st.param.b32 [l], 3; st.param.b64 [n], b; st.param.b64 [w], 1;\n"
               "call __assertfail, (m, f, l, n, w); }"), 0);
}

void section_pageable_address(void) {
  static int pageable;
  start();
  fault(KERNEL("", "st.u32 [a], 1;"), (Address)&pageable);
}

void section_misaligned_address(void) {
  Address device;
  start();
  MUST(cuMemAlloc(&device, 16));
  fault(KERNEL("", "st.u32 [a], 1;"), device + 2);
}

void section_misaligned_shared(void) {
  start();
  fault(KERNEL(".shared .align 4 .u32 tile[4];\n",
               "mov.u64 b, tile; add.u64 b, b, a; st.volatile.shared.u32 [b], 1;"), 2);
}

void section_shared_overrun(void) {
  start();
  fault(KERNEL(".shared .align 4 .u32 tile[4];\n",
               "mov.u64 b, tile; add.u64 b, b, a; st.volatile.shared.u32 [b], 1;"), 1 << 20);
}

void section_stack_overflow(void) {
  start();
  fault(KERNEL(".func descend(.param .u64 depth) { .local .align 8 .b8 frame[256];\n"
               ".reg .u64 n, f; .reg .pred done; ld.param.u64 n, [depth];\n"
               "setp.eq.u64 done, n, 0; @done ret; sub.u64 n, n, 1;\n"
               "cvta.local.u64 f, frame; st.volatile.u64 [f], n;\n"
               "{ .param .u64 d; st.param.u64 [d], n; call descend, (d); }\n"
               "ld.volatile.u64 n, [f]; st.volatile.u64 [n], n; ret; }\n",
               "{ .param .u64 d; st.param.u64 [d], a; call descend, (d); }"), 1 << 24);
}

void section_illegal_address(void) {
  Context context = start(), current;
  Module module, another;
  Function function;
  Address device, address;
  void *pinned, *host;
  Stream stream, fresh_stream;
  Event event, fresh_event;
  size_t size, total;
  int number = 0;
  MUST(cuModuleLoadData(&module, KERNEL(".global .u32 variable;\n", "st.u32 [a], 1;")));
  MUST(cuModuleGetFunction(&function, module, "k"));
  MUST(cuMemAlloc(&device, 16));
  MUST(cuMemAllocHost(&pinned, 16));
  MUST(cuStreamCreate(&stream, NON_BLOCKING));
  MUST(cuEventCreate(&event, 0));
  TRY(launch(function, NULL, 0));
  TRY(cuMemcpyDtoH(&number, device, 4));

  puts("afterwards:");
  TRY(cuCtxSynchronize());
  TRY(cuInit(0));
  TRY(cuDeviceGetCount(&number));
  TRY(cuDeviceGetAttribute(&number, 10, 0));
  TRY(cuCtxGetCurrent(&current));
  TRY(cuCtxGetDevice(&number));
  TRY(cuCtxGetLimit(&size, LIMIT_STACK));
  TRY(cuCtxPopCurrent(&current));
  TRY(cuCtxPushCurrent(context));
  TRY(cuCtxSetCurrent(context));
  TRY(cuMemGetInfo(&size, &total));
  TRY(cuMemAlloc(&address, 16));
  TRY(cuMemAllocHost(&host, 16));
  TRY(cuMemGetAddressRange(&address, &size, device));
  TRY(cuPointerGetAttribute(&number, POINTER_TYPE, device));
  TRY(cuMemcpyHtoD(device, &number, 4));
  TRY(cuMemcpyHtoDAsync(device, pinned, 4, stream));
  TRY(cuMemsetD8(device, 0, 4));
  TRY(launch(function, stream, device));
  TRY(cuFuncGetAttribute(&number, MAX_THREADS, function));
  TRY(cuModuleGetFunction(&function, module, "k"));
  TRY(cuModuleGetGlobal(&address, &size, module, "variable"));
  TRY(cuModuleLoadData(&another, PTX_HEADER));
  TRY(cuStreamCreate(&fresh_stream, 0));
  TRY(cuStreamQuery(stream));
  TRY(cuStreamSynchronize(stream));
  TRY(cuStreamWaitEvent(stream, event, 0));
  TRY(cuEventCreate(&fresh_event, 0));
  TRY(cuEventQuery(event));
  TRY(cuEventRecord(event, stream));
  TRY(cuEventSynchronize(event));
  TRY(cuEventDestroy(event));
  TRY(cuStreamDestroy(stream));
  TRY(cuMemFree(0));
  TRY(cuMemFree(device));
  TRY(cuMemFreeHost(pinned));
  TRY(cuModuleUnload(module));
  TRY(cuCtxDestroy(context));
  if (TRY(cuCtxCreate(&context, 0, 0))) TRY(cuMemAlloc(&address, 16));
  TRY(cuDevicePrimaryCtxRetain(&context, 0));
}

void section_reset_after_fault(void) {
  Context context;
  Address address;
  MUST(cuInit(0));
  MUST(cuDevicePrimaryCtxRetain(&context, 0));
  MUST(cuCtxSetCurrent(context));
  fault(KERNEL("", "trap;"), 0);
  TRY(cuDevicePrimaryCtxReset(0));
  TRY(cuDevicePrimaryCtxRetain(&context, 0));
  TRY(cuMemAlloc(&address, 16));
}

void section_other_context_after_fault(void) {
  Context first = start();
  Address address;
  start();
  fault(KERNEL("", "st.u32 [a], 1;"), 0);
  TRY(cuCtxSetCurrent(first));
  TRY(cuMemAlloc(&address, 16));
  TRY(cuCtxSynchronize());
}
