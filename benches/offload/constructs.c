// Runs one offloading construct many times: `constructs NAME COUNT`. A wrong result fails.
// It is built once for OpenACC and once for OpenMP, because GCC cannot offload both in one program.
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#define N 64
int a[N], b[N];

#ifdef _OPENACC
#include <openacc.h>

static void acc_launch(long count) {
#pragma acc data copy(a)
  for (long i = 0; i < count; i++)
#pragma acc parallel num_gangs(1) present(a)
    a[0]++;
  assert(a[0] == count);
}

static void acc_async_launch(long count) {
#pragma acc data copy(a)
  {
    for (long i = 0; i < count; i++)
#pragma acc parallel num_gangs(1) present(a) async(1)
      a[0]++;
#pragma acc wait
  }
  assert(a[0] == count);
}

static void acc_map(long count) {
  for (long i = 0; i < count; i++) {
    a[0] = i;
#pragma acc enter data copyin(a)
    a[0] = -1;
#pragma acc exit data copyout(a)
    assert(a[0] == i);
  }
}

static void acc_update(long count) {
#pragma acc data create(a)
  for (long i = 0; i < count; i++) {
    a[0] = i;
#pragma acc update device(a)
    a[0] = -1;
#pragma acc update self(a)
    assert(a[0] == i);
  }
}

// All are mapped at once, looked up in a scattered order, and unmapped.
static void acc_live_mappings(long count) {
  long *items = calloc(count + 1, 2 * sizeof *items);
  for (long i = 0; i < count; i++)
    acc_create(&items[2 * i], sizeof *items);
  for (long i = 0; i < count; i++) {
    long *item = &items[2 * (i * 7919 % count)];
    assert(acc_is_present(item, sizeof *item));
  }
  for (long i = 0; i < count; i++)
    acc_delete(&items[2 * i], sizeof *items);
}
#else
#include <omp.h>

static void omp_launch(long count) {
#pragma omp target data map(a)
  for (long i = 0; i < count; i++)
#pragma omp target
    a[0]++;
  assert(a[0] == count);
}

static void omp_map(long count) {
  for (long i = 0; i < count; i++) {
    b[0] = i;
#pragma omp target data map(to : a) map(tofrom : b)
    b[0] = -1;
    assert(b[0] == i);
  }
}

static void omp_update(long count) {
#pragma omp target data map(alloc : a)
  for (long i = 0; i < count; i++) {
    a[0] = i;
#pragma omp target update to(a)
    a[0] = -1;
#pragma omp target update from(a)
    assert(a[0] == i);
  }
}

static void omp_target_task(long count) {
#pragma omp target data map(a)
  {
    for (long i = 0; i < count; i++)
#pragma omp target nowait depend(inout : a)
      a[0]++;
#pragma omp taskwait
  }
  assert(a[0] == count);
}
#endif

#define CASE(name)             \
  if (!strcmp(argv[1], #name)) \
    return name(atol(argv[2])), !offloaded;

// Both sides pay for opening the device and loading the code, even with a count of zero.
int main(int argc, char **argv) {
  assert(argc == 3);
  int offloaded = 0;
#ifdef _OPENACC
#pragma acc parallel num_gangs(1) copyout(offloaded)
  offloaded = acc_on_device(acc_device_nvidia);
  CASE(acc_launch) CASE(acc_async_launch) CASE(acc_map) CASE(acc_update) CASE(acc_live_mappings)
#else
#pragma omp target map(from : offloaded)
  offloaded = !omp_is_initial_device();
  CASE(omp_launch) CASE(omp_map) CASE(omp_update) CASE(omp_target_task)
#endif
  return 2;
}
