// `mutexinoutset` keeps two updates apart, but does not order them, and these do not commute.
//@ flags: -fopenmp
//@ options: --runtime builtin
//@ flaky: Assertion `price == 210' failed
#include <assert.h>

#ifdef FIXED
#define UPDATES inout
#else
#define UPDATES mutexinoutset
#endif

int main(void) {
  int price = 100;
#pragma omp parallel
#pragma omp single
  {
#pragma omp task depend(UPDATES : price)
    price *= 2;
#pragma omp task depend(UPDATES : price)
    price += 10;
  }
  assert(price == 210);
}
