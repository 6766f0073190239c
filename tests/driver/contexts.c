/* Initialisation, devices and contexts. */
#include "driver.h"
#include <pthread.h>

void section_error_names(void) {
  const char *name, *text;
  for (int code = 0; code <= 1000; code++)
    if (!cuGetErrorName(code, &name) && !cuGetErrorString(code, &text) && *text)
      printf("%d %s\n", code, name);
  /* The codes that programs meet, and whose text they may match. */
  const int common[] = {
    0, 1, 2, 3, 4, 100, 101, 200, 201, 209, 218, 222, 300, 301, 400, 500, 600, 700, 701, 709,
    710, 712, 713, 716, 718, 719, 800, 801, 999
  };
  for (size_t i = 0; i < sizeof common / sizeof(int); i++) {
    MUST(cuGetErrorString(common[i], &text));
    printf("%d: %s\n", common[i], text);
  }
  name = text = "";
  TRY(cuGetErrorName(12345, &name));
  SHOW(name == NULL);
  TRY(cuGetErrorString(12345, &text));
  SHOW(text == NULL);
}

static void one_call_of_each_kind(void) {
  int number;
  unsigned flags;
  size_t size, total;
  Address address;
  void *host;
  Context context;
  Module module;
  Link link;
  Stream stream;
  Event event;
  TRY(cuDriverGetVersion(&number));
  TRY(cuDeviceGetCount(&number));
  TRY(cuDeviceGet(&number, 0));
  TRY(cuDeviceGetAttribute(&number, 10, 0));
  TRY(cuDeviceTotalMem(&size, 0));
  TRY(cuDevicePrimaryCtxGetState(0, &flags, &number));
  if (TRY(cuCtxGetCurrent(&context))) SHOW(context == NULL);
  TRY(cuCtxSetCurrent(NULL));
  TRY(cuCtxPopCurrent(&context));
  TRY(cuCtxGetDevice(&number));
  TRY(cuCtxGetFlags(&flags));
  TRY(cuCtxGetLimit(&size, LIMIT_STACK));
  TRY(cuCtxSynchronize());
  TRY(cuMemGetInfo(&size, &total));
  TRY(cuMemAlloc(&address, 16));
  TRY(cuMemAllocHost(&host, 16));
  TRY(cuMemAllocManaged(&address, 16, ATTACH_GLOBAL));
  TRY(cuMemFree(0));
  TRY(cuMemFreeHost(NULL));
  TRY(cuMemcpyHtoD(0, NULL, 0));
  TRY(cuModuleLoadData(&module, PTX_HEADER));
  TRY(cuLinkCreate(0, NULL, NULL, &link));
  TRY(cuStreamCreate(&stream, 0));
  TRY(cuStreamQuery(NULL));
  TRY(cuStreamSynchronize(NULL));
  TRY(cuEventCreate(&event, 0));
}

void section_before_init(void) {
  Context context;
  one_call_of_each_kind();
  TRY(cuCtxCreate(&context, 0, 0));
  TRY(cuDevicePrimaryCtxRetain(&context, 0));
  TRY(cuInit(1));
  TRY(cuInit(0));
  TRY(cuInit(0));
}

void section_without_context(void) {
  MUST(cuInit(0));
  one_call_of_each_kind();

  puts("with objects of a context that is not current:");
  Context context = start();
  Function function = store_seven();
  Address address, base;
  size_t size;
  Stream stream;
  Event event;
  int word = 0;
  MUST(cuMemAlloc(&address, 16));
  MUST(cuStreamCreate(&stream, 0));
  MUST(cuEventCreate(&event, 0));
  MUST(cuCtxPopCurrent(&context));
  TRY(cuMemcpyHtoD(address, &word, 4));
  TRY(cuMemcpyHtoDAsync(address, &word, 4, stream));
  TRY(cuMemGetAddressRange(&base, &size, address));
  TRY(cuPointerGetAttribute(&word, POINTER_TYPE, address));
  TRY(launch(function, NULL, address));
  TRY(launch(function, stream, address));
  TRY(cuEventRecord(event, stream));
  TRY(cuEventSynchronize(event));
  TRY(cuEventQuery(event));
  TRY(cuStreamSynchronize(stream));
  TRY(cuStreamQuery(stream));
  TRY(cuEventDestroy(event));
  TRY(cuStreamDestroy(stream));
  TRY(cuMemFree(address));
}

void section_devices(void) {
  int count, number;
  char name[8] = "-------";
  size_t size;
  Context context;
  MUST(cuInit(0));
  MUST(cuDeviceGetCount(&count));
  TRY(cuDeviceGetCount(NULL));
  TRY(cuDriverGetVersion(NULL));
  TRY(cuDeviceGet(NULL, 0));
  TRY(cuDeviceGet(&number, -1));
  TRY(cuDeviceGet(&number, count));
  TRY(cuDeviceGetName(name, 4, 0));
  SHOW(strlen(name));
  TRY(cuDeviceGetName(name, 4, count));
  TRY(cuDeviceGetName(NULL, 4, 0));
  TRY(cuDeviceTotalMem(&size, count));
  TRY(cuDeviceGetAttribute(&number, 0, 0));
  TRY(cuDeviceGetAttribute(&number, 9999, 0));
  TRY(cuDeviceGetAttribute(&number, 10, count));
  TRY(cuDeviceGetAttribute(NULL, 10, 0));
  /* Block and grid limits, shared and constant memory, warp size, registers, unified addressing. */
  const int same_on_every_gpu[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 19, 31, 41, 82, 83};
  for (size_t i = 0; i < sizeof same_on_every_gpu / sizeof(int); i++) {
    MUST(cuDeviceGetAttribute(&number, same_on_every_gpu[i], 0));
    printf("attribute %d = %d\n", same_on_every_gpu[i], number);
  }
  TRY(cuCtxCreate(&context, 0, count));
  TRY(cuCtxCreate(&context, 0xffff0000, 0));
  TRY(cuCtxCreate(NULL, 0, 0));
  TRY(cuDevicePrimaryCtxRetain(&context, count));
}

static Context current(void) {
  Context context;
  MUST(cuCtxGetCurrent(&context));
  return context;
}

static void *in_new_thread(void *context) {
  int device;
  SHOW(current() == NULL);
  TRY(cuCtxGetDevice(&device));
  TRY(cuCtxPushCurrent(context));
  TRY(cuCtxGetDevice(&device));
  return NULL;
}

void section_context_stack(void) {
  Context first = start(), second, popped;
  unsigned flags;
  Address address;
  Stream stream;
  Event event;
  Function function = store_seven();
  MUST(cuMemAlloc(&address, 16));
  MUST(cuStreamCreate(&stream, 0));
  MUST(cuEventCreate(&event, 0));
  TRY(cuCtxCreate(&second, 4, 0));
  SHOW(current() == second);
  TRY(cuCtxGetFlags(&flags));
  SHOW(flags & 7);

  puts("with objects of the other context:");
  TRY(cuMemsetD32(address, 5, 1));
  SHOW(word_at(address));
  TRY(launch(function, NULL, address));
  TRY(cuEventRecord(event, NULL));
  TRY(cuEventRecord(event, stream));
  TRY(cuStreamWaitEvent(NULL, event, 0));
  TRY(cuStreamSynchronize(stream));
  TRY(cuMemFree(address));

  TRY(cuCtxPushCurrent(NULL));
  TRY(cuCtxPushCurrent(first));
  TRY(cuCtxPopCurrent(&popped));
  SHOW(popped == first && current() == second);
  TRY(cuCtxSetCurrent(first));
  TRY(cuCtxPopCurrent(NULL));
  SHOW(current() == first);
  TRY(cuCtxPushCurrent(second));
  TRY(cuCtxSetCurrent(NULL));
  SHOW(current() == first);

  pthread_t thread;
  pthread_create(&thread, NULL, in_new_thread, second);
  pthread_join(thread, NULL);
  SHOW(current() == first);

  TRY(cuCtxPushCurrent(second));
  TRY(cuCtxDestroy(second));
  SHOW(current() == first);
  TRY(cuCtxDestroy(NULL));
  TRY(cuCtxDestroy(first));
  SHOW(current() == NULL);
  TRY(cuCtxPopCurrent(&popped));
}

static void show_primary_state(void) {
  unsigned flags;
  int active;
  MUST(cuDevicePrimaryCtxGetState(0, &flags, &active));
  printf("  flags %u, active %d\n", flags & 7, active);
}

void section_primary_context(void) {
  Context first, second;
  Address address, other;
  MUST(cuInit(0));
  show_primary_state();
  TRY(cuDevicePrimaryCtxRelease(0));
  TRY(cuDevicePrimaryCtxReset(0));
  TRY(cuDevicePrimaryCtxSetFlags(0, 4));
  TRY(cuDevicePrimaryCtxRetain(&first, 0));
  show_primary_state();
  SHOW(current() == NULL);
  TRY(cuDevicePrimaryCtxSetFlags(0, 2));
  TRY(cuDevicePrimaryCtxRetain(&second, 0));
  SHOW(first == second);
  TRY(cuCtxSetCurrent(first));
  TRY(cuMemAlloc(&address, 16));
  TRY(cuDevicePrimaryCtxRelease(0));
  show_primary_state();
  TRY(cuMemsetD8(address, 0, 16));
  TRY(cuDevicePrimaryCtxRelease(0));
  show_primary_state();
  SHOW(current() == first);
  TRY(cuMemAlloc(&other, 16));
  TRY(cuDevicePrimaryCtxRetain(&second, 0));
  SHOW(first == second);
  TRY(cuMemsetD8(address, 0, 16));
  TRY(cuMemAlloc(&address, 16));
  TRY(cuDevicePrimaryCtxReset(0));
  show_primary_state();
  TRY(cuMemAlloc(&other, 16));
  TRY(cuDevicePrimaryCtxRetain(&second, 0));
  TRY(cuMemFree(address));
  TRY(cuMemAlloc(&other, 16));
  TRY(cuCtxDestroy(first));
}

static void *destroy(void *context) {
  TRY(cuCtxDestroy(context));
  return NULL;
}

void section_destroyed_context(void) {
  Context context = start(), popped;
  Address address;
  int device;
  pthread_t thread;
  pthread_create(&thread, NULL, destroy, context);
  pthread_join(thread, NULL);
  SHOW(current() == context);
  TRY(cuCtxGetDevice(&device));
  TRY(cuMemAlloc(&address, 16));
  TRY(cuCtxSynchronize());
  TRY(cuCtxPopCurrent(&popped));
  SHOW(current() == NULL);
}

void section_limits(void) {
  size_t stack, heap;
  start();
  TRY(cuCtxGetLimit(&stack, LIMIT_STACK));
  SHOW(stack);
  TRY(cuCtxGetLimit(&heap, LIMIT_HEAP));
  SHOW(heap);
  TRY(cuCtxSetLimit(LIMIT_STACK, 4096));
  TRY(cuCtxGetLimit(&stack, LIMIT_STACK));
  SHOW(stack);
  TRY(cuCtxSetLimit(LIMIT_STACK, 1 << 30));
  TRY(cuCtxSetLimit(LIMIT_HEAP, 16 << 20));
  TRY(cuCtxGetLimit(&heap, LIMIT_HEAP));
  SHOW(heap);
  TRY(cuCtxSetLimit(LIMIT_PRINTF, 2 << 20));
  TRY(cuCtxGetLimit(&heap, 99));
  TRY(cuCtxSetLimit(99, 1));
}
