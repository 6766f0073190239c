// Two threads each map one array and fill their own row of it. While both hold the mapping, the
// first to finish only lowers its reference count, so its row is not copied back.
//@ flags: -fopenmp
//@ flaky: Assertion `rows[row][i] == row + i' failed
#include <assert.h>
#include <omp.h>
#include <unistd.h>

#define N 16
int rows[2][N];

int main(void) {
#ifdef FIXED
#pragma omp target data map(alloc : rows)
#endif
#pragma omp parallel num_threads(2)
  {
    int row = omp_get_thread_num();
    // The second row's input takes longer to arrive, so the threads seldom overlap.
    if (row == 1)
      usleep(5000);

#pragma omp target map(tofrom : rows)
    for (int i = 0; i < N; i++)
      rows[row][i] = row + i;

#ifdef FIXED
#pragma omp target update from(rows[row : 1][0 : N])
#endif
    for (int i = 0; i < N; i++)
      assert(rows[row][i] == row + i);
  }
}
