// The byte is past the end, though the word around it starts inside.
//@ flags: -fopenmp
#include <omp.h>

int main(void) {
  char *block = omp_target_alloc(3, 0);
#pragma omp target is_device_ptr(block)
  *block = __atomic_add_fetch(block + 3, 1, __ATOMIC_RELAXED); //~ out-of-bounds: writes 1 byte at offset 3
}
