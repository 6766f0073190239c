// Random graphs with every dependence type, repeated addresses, undeferred tasks, detached tasks
// and depend objects. Each task checks that exactly the earlier tasks that it conflicts with are
// complete, and that none that it excludes is running.
//@ flags: -fopenmp
//@ options: --runtime builtin
//@ explore: 200
//@ native: 100
#include <assert.h>
#include <omp.h>
#include <sched.h>
#include <stdlib.h>

enum { TASKS = 120, CELLS = 5, ITEMS = 3 };
enum { IN, OUT, MUTEX };
enum { WAITING, RUNNING, DONE };

static char cells[CELLS];
static struct {
  int cell[ITEMS], type[ITEMS];
  _Atomic int state;
} tasks[TASKS];

static void check(int self) {
  for (int other = 0; other < TASKS; other++)
    for (int a = 0; a < ITEMS && other != self; a++)
      for (int b = 0; b < ITEMS; b++) {
        int mine = tasks[self].type[a], theirs = tasks[other].type[b];
        if (tasks[self].cell[a] != tasks[other].cell[b] || (mine == IN && theirs == IN))
          continue;
        if (mine == MUTEX && theirs == MUTEX)
          assert(tasks[other].state != RUNNING);
        else
          assert(tasks[other].state == (other < self ? DONE : WAITING));
      }
}

static void run(int self) {
  tasks[self].state = RUNNING;
  sched_yield();
  check(self);
  tasks[self].state = DONE;
}

static void describe(omp_depend_t *object, int self, int item) {
  char *cell = &cells[tasks[self].cell[item]];
  if (tasks[self].type[item] == IN) {
#pragma omp depobj(*object) depend(in : *cell)
  } else if (tasks[self].type[item] == OUT) {
#pragma omp depobj(*object) depend(inout : *cell)
  } else {
#pragma omp depobj(*object) depend(mutexinoutset : *cell)
  }
}

static void spawn(int self) {
  omp_depend_t a, b, c;
  describe(&a, self, 0), describe(&b, self, 1), describe(&c, self, 2);
  if (self % 7 == 0) {
    omp_event_handle_t event;
#pragma omp task depend(depobj : a, b, c) detach(event)
    {
#pragma omp task
      run(self), omp_fulfill_event(event);
    }
  } else {
#pragma omp task depend(depobj : a, b, c) if (self % 31 != 0)
    run(self);
  }
}

int main(void) {
  for (int graph = 0; graph < 4; graph++) {
    for (int self = 0; self < TASKS; self++) {
      tasks[self].state = WAITING;
      // Neighbours tend to agree, so that large sets of readers and of updaters form.
      for (int i = 0; i < ITEMS; i++) {
        tasks[self].cell[i] = rand() % CELLS;
        tasks[self].type[i] = rand() % (2 + 8 * graph) ? self / 12 % 2 * MUTEX : rand() % 3;
      }
    }
#pragma omp parallel num_threads(1 + graph)
#pragma omp single
    for (int self = 0; self < TASKS; self++)
      spawn(self);
    for (int self = 0; self < TASKS; self++)
      assert(tasks[self].state == DONE);
  }
}
