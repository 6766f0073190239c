// More tasks than the runtime lets pile up, so that it runs some at once and forgets old ones, from
// several producers. Each cell's updates must still happen in order, between their readers.
//@ flags: -fopenmp
//@ options: --runtime builtin
//@ explore: 100
//@ native: 100
#include <assert.h>

enum { CELLS = 7, ROUNDS = 150 };

int main(void) {
  long reads = 0;
#pragma omp parallel num_threads(3) reduction(task, + : reads)
  {
    int cells[CELLS] = {0};
#pragma omp taskgroup
    for (int round = 0; round < ROUNDS; round++)
      for (int i = 0; i < CELLS; i++) {
#pragma omp task depend(inout : cells[i]) shared(cells)
        assert(cells[i]++ == round);
        for (int reader = 0; reader < i % 3; reader++) {
#pragma omp task depend(in : cells[i]) shared(cells) in_reduction(+ : reads)
          assert(cells[i] == round + 1), reads++;
        }
      }
    for (int i = 0; i < CELLS; i++)
      assert(cells[i] == ROUNDS);
  }
  assert(reads == 3 * 6 * ROUNDS);
}
