// Tasks 1 and 2 read between the writers 0 and 3, and task 4 has nothing to do with them.
int main(void) {
  int x = 0, y = 0;
#pragma omp parallel
#pragma omp single
  {
#pragma omp task depend(out : x)
    x = 1;
    for (int reader = 1; reader <= 2; reader++) {
#pragma omp task depend(in : x)
      *(volatile int *)&x;
    }
#pragma omp task depend(inout : x)
    x++;
#pragma omp task depend(out : y)
    y = 1;
#pragma omp taskwait
  }
  return x + y != 3;
}
