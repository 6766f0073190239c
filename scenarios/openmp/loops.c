// Under every schedule, each iteration runs once, ordered regions and doacross waits keep their
// order although some iterations have none, and lastprivate takes the last iteration's value.
//@ flags: -fopenmp
//@ options: --runtime builtin
//@ explore: 200
//@ native: 100
#include <assert.h>
#include <omp.h>
#include <string.h>

enum { ROWS = 11, COLUMNS = 4 };

static void loops(void) {
  int runs[ROWS] = {0}, last = -1, turn = -1, paths[ROWS][COLUMNS];
#pragma omp parallel num_threads(3)
  {
#pragma omp for schedule(runtime) lastprivate(last) nowait
    for (int i = 2 * ROWS - 1; i > 0; i -= 2)
      runs[i / 2]++, last = i;

#pragma omp for schedule(runtime) ordered nowait
    for (int i = 0; i < ROWS; i++)
      if (i % 3 != 1) {
#pragma omp ordered
        assert(turn < i), turn = i;
      }

#pragma omp for schedule(runtime) ordered(2)
    for (int i = 0; i < ROWS; i++)
      for (int j = 0; j < COLUMNS; j++) {
#pragma omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1)
        paths[i][j] = i && j ? paths[i - 1][j] + paths[i][j - 1] : 1;
#pragma omp ordered depend(source)
      }
  }
  for (int i = 0; i < ROWS; i++)
    assert(runs[i] == 1);
  assert(last == 1 && turn == 9 && paths[ROWS - 1][COLUMNS - 1] == 286);
}

int main(void) {
  for (omp_sched_t kind = omp_sched_static; kind <= omp_sched_auto; kind++)
    for (int chunk = 0; chunk < 4; chunk++) {
      omp_set_schedule(kind, chunk);
      loops();
    }
}
