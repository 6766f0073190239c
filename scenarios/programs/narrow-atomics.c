// GCC does an atomic on a byte or a short through the word around it, which may end past the object.
//@ flags: -fopenmp
//@ stdout: 4 8 12
//@ explore: 6
#include <omp.h>
#include <stdio.h>

#pragma omp declare target
char byte;
short shorts[3];
#pragma omp end declare target

int main(void) {
  char *block = omp_target_alloc(1, 0);
  int sums[3];
#pragma omp target is_device_ptr(block) map(from : sums)
  {
    *block = 0;
#pragma omp parallel num_threads(4)
    {
#pragma omp atomic
      byte++;
#pragma omp atomic
      shorts[2] += 2;
      __atomic_fetch_add(block, 3, __ATOMIC_RELAXED);
    }
    sums[0] = byte, sums[1] = shorts[2], sums[2] = *block;
  }
  printf("%d %d %d\n", sums[0], sums[1], sums[2]);
}
