/* Streams, events and callbacks. */
#include "driver.h"
#include <semaphore.h>

static sem_t gate;

static void wait_at_gate(void *unused) { sem_wait(&gate); }

/* Keeps `stream` busy until `open_gate`, so that "not ready" does not depend on timing. */
static void close_gate(Stream stream) {
  sem_init(&gate, 0, 0);
  TRY(cuLaunchHostFunc(stream, wait_at_gate, NULL));
}

static void open_gate(void) {
  puts("the gate opens");
  sem_post(&gate);
}

static void do_nothing(Stream stream, int status, void *unused) {}

static void note_stream(Stream stream, int status, void *seen) { *(Stream *)seen = stream; }

void section_streams(void) {
  Stream blocking, independent, idle, seen;
  unsigned flags;
  start();
  TRY(cuStreamCreate(NULL, 0));
  TRY(cuStreamCreate(&idle, 0x100));
  MUST(cuStreamCreate(&idle, 0));
  MUST(cuStreamCreate(&blocking, 0));
  MUST(cuStreamCreate(&independent, NON_BLOCKING));
  if (TRY(cuStreamGetFlags(blocking, &flags))) SHOW(flags);
  if (TRY(cuStreamGetFlags(independent, &flags))) SHOW(flags);
  if (TRY(cuStreamGetFlags(NULL, &flags))) SHOW(flags);
  if (TRY(cuStreamGetFlags(PER_THREAD_STREAM, &flags))) SHOW(flags);
  TRY(cuStreamQuery(blocking));
  TRY(cuStreamQuery(LEGACY_STREAM));
  TRY(cuStreamSynchronize(PER_THREAD_STREAM));
  TRY(cuStreamDestroy(NULL));
  TRY(cuStreamDestroy(LEGACY_STREAM));
  TRY(cuStreamAddCallback(blocking, NULL, NULL, 0));
  TRY(cuStreamAddCallback(blocking, do_nothing, NULL, 1));
  TRY(cuLaunchHostFunc(blocking, NULL, NULL));
  TRY(cuStreamAddCallback(blocking, note_stream, &seen, 0));
  TRY(cuStreamSynchronize(blocking));
  SHOW(seen == blocking);
  TRY(cuStreamAddCallback(NULL, note_stream, &seen, 0));
  TRY(cuStreamSynchronize(NULL));
  SHOW(seen == NULL);

  puts("a blocking stream is busy:");
  close_gate(blocking);
  TRY(cuStreamQuery(blocking));
  TRY(cuStreamQuery(NULL));
  TRY(cuStreamQuery(idle));
  TRY(cuStreamQuery(independent));
  open_gate();
  TRY(cuStreamSynchronize(NULL));
  TRY(cuStreamQuery(blocking));

  puts("the legacy stream is busy:");
  close_gate(NULL);
  TRY(cuStreamQuery(NULL));
  TRY(cuStreamQuery(idle));
  TRY(cuStreamQuery(independent));
  open_gate();
  TRY(cuCtxSynchronize());

  puts("a non-blocking stream is busy:");
  close_gate(independent);
  TRY(cuStreamQuery(NULL));
  TRY(cuStreamSynchronize(NULL));
  TRY(cuStreamAddCallback(independent, note_stream, &seen, 0));
  TRY(cuStreamDestroy(independent));
  open_gate();
  TRY(cuCtxSynchronize());
  SHOW(seen == independent);
}

void section_events(void) {
  Event first, second, unrecorded, untimed;
  Stream stream, waiter;
  float time;
  start();
  MUST(cuStreamCreate(&stream, NON_BLOCKING));
  MUST(cuStreamCreate(&waiter, NON_BLOCKING));
  TRY(cuEventCreate(NULL, 0));
  TRY(cuEventCreate(&first, 0x100));
  TRY(cuEventCreate(&first, INTERPROCESS));
  TRY(cuEventCreate(&first, BLOCKING_SYNC));
  TRY(cuEventCreate(&untimed, NO_TIMING));
  MUST(cuEventCreate(&second, 0));
  MUST(cuEventCreate(&unrecorded, 0));
  TRY(cuEventQuery(unrecorded));
  TRY(cuEventSynchronize(unrecorded));
  TRY(cuStreamWaitEvent(stream, unrecorded, 0));
  TRY(cuStreamWaitEvent(stream, unrecorded, 0x100));
  TRY(cuStreamWaitEvent(stream, NULL, 0));
  TRY(cuEventRecord(NULL, stream));
  TRY(cuEventQuery(NULL));
  TRY(cuEventSynchronize(NULL));
  TRY(cuEventDestroy(NULL));
  TRY(cuEventRecord(first, stream));
  TRY(cuEventRecord(untimed, stream));
  TRY(cuEventSynchronize(untimed));
  TRY(cuEventElapsedTime(&time, first, unrecorded));
  TRY(cuEventElapsedTime(&time, first, untimed));
  TRY(cuEventElapsedTime(&time, first, NULL));
  TRY(cuEventElapsedTime(NULL, first, first));
  if (TRY(cuEventElapsedTime(&time, first, first))) SHOW(time == 0);

  close_gate(stream);
  TRY(cuEventRecord(second, stream));
  TRY(cuEventQuery(first));
  TRY(cuEventQuery(second));
  TRY(cuEventElapsedTime(&time, first, second));
  TRY(cuEventElapsedTime(&time, second, unrecorded));
  TRY(cuEventElapsedTime(&time, second, untimed));
  TRY(cuStreamWaitEvent(waiter, second, 0));
  TRY(cuStreamQuery(waiter));
  TRY(cuEventRecord(untimed, stream));
  TRY(cuEventQuery(untimed));
  TRY(cuEventDestroy(untimed));
  open_gate();
  TRY(cuStreamSynchronize(waiter));
  TRY(cuEventQuery(second));
  if (TRY(cuEventElapsedTime(&time, first, second))) SHOW(time > 0);
  if (TRY(cuEventElapsedTime(&time, second, first))) SHOW(time < 0);
}

static Context context;
static Function function;
static Address device;
static Stream other;
static Event event;

static void call_the_driver(void *unused) {
  int number;
  size_t size, total;
  Address address;
  void *host;
  Context current;
  Module module;
  Stream stream;
  Event fresh;
  TRY(cuInit(0));
  TRY(cuDriverGetVersion(&number));
  TRY(cuDeviceGetCount(&number));
  TRY(cuDeviceGet(&number, 0));
  TRY(cuDeviceGetAttribute(&number, 10, 0));
  if (TRY(cuCtxGetCurrent(&current))) SHOW(current == context);
  TRY(cuCtxGetDevice(&number));
  TRY(cuCtxPushCurrent(context));
  TRY(cuCtxPopCurrent(&current));
  TRY(cuCtxSetCurrent(context));
  TRY(cuMemGetInfo(&size, &total));
  TRY(cuMemGetAddressRange(&address, &size, device));
  TRY(cuPointerGetAttribute(&number, POINTER_TYPE, device));
  TRY(cuFuncGetAttribute(&number, MAX_THREADS, function));
  TRY(cuMemAlloc(&address, 16));
  TRY(cuMemAllocHost(&host, 16));
  TRY(cuMemcpyHtoDAsync(device, &number, 4, other));
  TRY(cuMemcpyDtoH(&number, device, 4));
  TRY(cuMemsetD8(device, 0, 4));
  TRY(launch(function, other, device));
  TRY(cuModuleLoadData(&module, PTX_HEADER));
  TRY(cuStreamCreate(&stream, 0));
  TRY(cuStreamQuery(other));
  TRY(cuStreamSynchronize(other));
  TRY(cuStreamAddCallback(other, do_nothing, NULL, 0));
  TRY(cuEventCreate(&fresh, 0));
  TRY(cuEventRecord(event, other));
  TRY(cuEventDestroy(event));
  TRY(cuStreamDestroy(other));
  TRY(cuMemFree(0));
  TRY(cuMemFree(device));
  TRY(cuCtxSynchronize());
}

static void callback(Stream stream, int status, void *unused) { call_the_driver(NULL); }

static Stream prepare_callback(void) {
  Stream stream;
  context = start();
  function = store_seven();
  MUST(cuMemAlloc(&device, 16));
  MUST(cuEventCreate(&event, 0));
  MUST(cuStreamCreate(&other, NON_BLOCKING));
  MUST(cuStreamCreate(&stream, NON_BLOCKING));
  return stream;
}

void section_inside_stream_callback(void) {
  Stream stream = prepare_callback();
  MUST(cuStreamAddCallback(stream, callback, NULL, 0));
  TRY(cuStreamSynchronize(stream));
}

void section_inside_host_function(void) {
  Stream stream = prepare_callback();
  MUST(cuLaunchHostFunc(stream, call_the_driver, NULL));
  TRY(cuStreamSynchronize(stream));
}

static sem_t called_back;
static int status_seen = -1, host_function_ran;

static void note_status(Stream stream, int status, void *unused) {
  status_seen = status;
  sem_post(&called_back);
}

static void note_run(void *unused) { host_function_ran = 1; }

void section_callbacks_after_fault(void) {
  Stream stream = prepare_callback();
  sem_init(&called_back, 0, 0);
  /* The first launch may load code and wait for the device, so it comes before the gate. */
  MUST(launch(function, stream, device));
  close_gate(stream);
  TRY(launch(function, stream, 0));
  TRY(cuLaunchHostFunc(stream, note_run, NULL));
  TRY(cuStreamAddCallback(stream, note_status, NULL, 0));
  TRY(cuEventRecord(event, stream));
  open_gate();
  TRY(cuEventSynchronize(event));
  sem_wait(&called_back);
  printf("the callback got %s\n", error_name(status_seen));
  SHOW(host_function_ran);
  TRY(cuStreamAddCallback(stream, do_nothing, NULL, 0));
  TRY(cuLaunchHostFunc(stream, note_run, NULL));
}
