// A stream callback files its result under the current job's number. The main thread goes on to the
// next job after a pause that is nearly always long enough.
//@ flags: -lcuda
//@ flaky: Assertion `results[i] == 100 + i' failed
#include <assert.h>
#include <unistd.h>

#include "driver.h"

#define JOBS 2
static int job, results[JOBS + 1];

static void file_result(void *download) { results[job] = *(int *)download; }

int main(void) {
  CUstream stream = start_driver();
  CUdeviceptr value;
  void *download;
  CHECK(cuMemAlloc_v2(&value, sizeof(int)));
  CHECK(cuMemAllocHost_v2(&download, sizeof(int)));

  for (job = 0; job < JOBS; job++) {
    CHECK(cuMemsetD32Async(value, 100 + job, 1, stream));
    CHECK(cuMemcpyDtoHAsync_v2(download, value, sizeof(int), stream));
    CHECK(cuLaunchHostFunc(stream, file_result, download));
#ifdef FIXED
    CHECK(cuStreamSynchronize(stream));
#else
    usleep(1000);
#endif
  }
  CHECK(cuStreamSynchronize(stream));
  for (int i = 0; i < JOBS; i++)
    assert(results[i] == 100 + i);
}
