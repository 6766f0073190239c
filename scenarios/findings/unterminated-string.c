// A string with no terminator is read out of bounds, though it ends in the middle of a word.
//@ flags: -fopenmp -fno-builtin
#include <omp.h>
#include <string.h>

int main(void) {
  char *text = omp_target_alloc(10, 0);
  omp_target_memcpy(text, "abcdefghij", 10, 0, 0, 0, omp_get_initial_device());
  size_t length;
#pragma omp target is_device_ptr(text) map(from : length)
  length = strlen(text); //~ out-of-bounds: reads 8 bytes
  return length != 10;
}
