// GCC's own runtime, whose locks are inline futex calls and whose doacross waits are bare spins.
//@ flags: -fopenmp
//@ stdout: sum 4950, critical 100, fibonacci 55, chain 1234, prefix 210, nested 6
//@ explore: 30
#include <omp.h>
#include <stdio.h>

static int fibonacci(int n) {
  int a, b;
  if (n < 2) return n;
#pragma omp task shared(a)
  a = fibonacci(n - 1);
#pragma omp task shared(b)
  b = fibonacci(n - 2);
#pragma omp taskwait
  return a + b;
}

int main(void) {
  int sum = 0, critical = 0, tenth, chain = 0, prefix[21] = {0}, nested = 0;
#pragma omp parallel
  {
#pragma omp for schedule(dynamic, 7) reduction(+ : sum)
    for (int i = 0; i < 100; i++) {
      sum += i;
#pragma omp critical
      critical++;
    }
#pragma omp single
    {
      tenth = fibonacci(10);
      for (int digit = 1; digit <= 4; digit++) {
#pragma omp task depend(inout : chain)
        chain = chain * 10 + digit;
      }
    }
#pragma omp for ordered(1) schedule(static, 1)
    for (int i = 1; i <= 20; i++) {
#pragma omp ordered depend(sink : i - 1)
      prefix[i] = prefix[i - 1] + i;
#pragma omp ordered depend(source)
    }
  }
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
#pragma omp parallel num_threads(3)
#pragma omp atomic
  nested++;
  printf("sum %d, critical %d, fibonacci %d, chain %d, prefix %d, nested %d\n", sum, critical,
         tenth, chain, prefix[20], nested);
}
