// What a kernel prints comes out between what the host prints before and after it.
//@ flags: -fopenmp
//@ stdout: before
//@ stdout: on the device: 1, -7, 2.50, ff, text
//@ stdout: after
#include <omp.h>
#include <stdio.h>

int main(void) {
  puts("before");
#pragma omp target
  printf("on the device: %d, %ld, %.2f, %x, %s\n", !omp_is_initial_device(), -7L, 2.5, 255, "text");
  puts("after");
}
