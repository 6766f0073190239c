// Each device has its own copies, and data can go straight from one to another.
//@ flags: -fopenmp
//@ options: --runtime builtin --gpus 2
//@ explore: 50
//@ stdout: 10 21 10
#include <assert.h>
#include <omp.h>
#include <stdio.h>

int value;

int main(void) {
  assert(omp_get_num_devices() == 2);
  int seen[2], *copies[2];
  for (int device = 0; device < 2; device++) {
    value = 10 * (device + 1);
#pragma omp target enter data map(to : value) device(device)
  }
  for (int device = 0; device < 2; device++) {
#pragma omp target map(from : seen[device : 1]) map(alloc : value) device(device) nowait
    seen[device] = value + omp_get_device_num();
#pragma omp target data use_device_addr(value) device(device)
    copies[device] = &value;
  }
#pragma omp taskwait
  assert(omp_target_memcpy(copies[1], copies[0], sizeof value, 0, 0, 1, 0) == 0);
#pragma omp target exit data map(from : value) device(1)
  printf("%d %d %d\n", seen[0], seen[1], value);
}
