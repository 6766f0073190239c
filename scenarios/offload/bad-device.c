// A device that does not exist is an error, and not a quiet run on the host.
//@ flags: -fopenmp
//@ options: --runtime builtin
//@ status: 1
//@ stderr: device 3 out of range
int main(void) {
  int value = 0;
#pragma omp target map(from : value) device(3)
  value = 1;
  return value - 1;
}
