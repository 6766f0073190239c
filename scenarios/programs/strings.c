// GCC's C library for devices reads strings a word at a time, so its last read may end past the
// array. That is no finding.
//@ flags: -fopenmp -fno-builtin
//@ stdout: 10 0 9
#include <omp.h>
#include <stdio.h>
#include <string.h>

int main(void) {
  char *text = omp_target_alloc(11, 0);
  omp_target_memcpy(text, "abcdefghij", 11, 0, 0, 0, omp_get_initial_device());
#pragma omp target is_device_ptr(text)
  printf("%d %d %d\n", (int)strlen(text), strcmp(text, "abcdefghij"), (int)(strchr(text, 'j') - text));
  omp_target_free(text, 0);
}
