// The kernel is given device memory that the host has freed.
//@ flags: -fopenmp
#include <omp.h>

int main(void) {
  int device = omp_get_default_device(), first = 0;
  int *scratch = omp_target_alloc(4096, device);
  omp_target_free(scratch, device);
#pragma omp target is_device_ptr(scratch) map(from : first)
  first = scratch[512]; //~ use-after-free: reads 4 bytes
  return first;
}
