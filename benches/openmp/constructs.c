// Runs one OpenMP construct COUNT times with almost no work in it, and checks the result.
// Usage: constructs CASE COUNT
#include <omp.h>
#include <stdlib.h>
#include <string.h>

// Each task waits for the one before it.
static long chain(long count) {
  long sum = 0;
#pragma omp parallel
#pragma omp single
  for (long i = 0; i < count; i++) {
#pragma omp task depend(inout : sum) shared(sum)
    sum++;
  }
  return sum;
}

// Sweeps of a three-point stencil: each task waits for three of the sweep before.
static long stencil(long count) {
  enum { WIDTH = 100 };
  static long cells[2][WIDTH + 2];
  long sweeps = count / WIDTH, sum = 0;
#pragma omp parallel
#pragma omp single
  for (long sweep = 0; sweep < sweeps; sweep++)
    for (int x = 1; x <= WIDTH; x++) {
      long *from = &cells[sweep % 2][x], *to = &cells[1 - sweep % 2][x];
#pragma omp task depend(in : from[-1], from[0], from[1]) depend(out : to[0])
      *to = *from + 1;
    }
  for (int x = 1; x <= WIDTH; x++)
    sum += cells[sweeps % 2][x];
  return sum;
}

// Each task names an address that no other does.
static long scattered(long count) {
  char *done = calloc(count + 1, 1);
  long sum = 0;
#pragma omp parallel
#pragma omp single
  for (long i = 0; i < count; i++) {
#pragma omp task depend(out : done[i])
    done[i] = 1;
  }
  for (long i = 0; i < count; i++)
    sum += done[i];
  return sum;
}

// A writer, then a hundred readers, and so on.
static long readers(long count) {
  long value = 0, sum = 0;
#pragma omp parallel
#pragma omp single
  for (long i = 0; i < count; i++)
    if (i % 100 == 0) {
#pragma omp task depend(out : value) shared(value, sum)
      value = 1, sum++;
    } else {
#pragma omp task depend(in : value) shared(value, sum)
#pragma omp atomic
      sum += value;
    }
  return sum;
}

// No task can start until all exist: half read a value, and then half update it in any order.
// libgomp waits for the first task while it makes the rest, and so never ends.
static long held(long count) {
  long value = 0, reads = 0;
#pragma omp parallel
#pragma omp single
  {
    omp_event_handle_t gate;
#pragma omp task depend(out : value) detach(gate) shared(reads)
    reads = 0;
    for (long i = 0; i < count / 2; i++) {
#pragma omp task depend(in : value) shared(reads)
#pragma omp atomic
      reads++;
    }
    for (long i = count / 2; i < count; i++) {
#pragma omp task depend(mutexinoutset : value) shared(value)
      value++;
    }
    omp_fulfill_event(gate);
  }
  return value + reads;
}

static long subtree(long tasks) {
  long left = 0, right = 0;
  if (tasks < 2)
    return tasks;
#pragma omp task shared(left)
  left = 1 + subtree(tasks / 2 - 1);
#pragma omp task shared(right)
  right = 1 + subtree(tasks - tasks / 2 - 1);
#pragma omp taskwait
  return left + right;
}

// A binary tree of tasks, without dependences.
static long tree(long count) {
  long sum;
#pragma omp parallel
#pragma omp single
  sum = subtree(count);
  return sum;
}

static long parallel(long count) {
  long sum = 0;
  for (long i = 0; i < count; i++) {
#pragma omp parallel
#pragma omp masked
    sum++;
  }
  return sum;
}

static long barrier(long count) {
  long sum = 0;
#pragma omp parallel
  for (long i = 0; i < count; i++) {
#pragma omp masked
    sum++;
#pragma omp barrier
  }
  return sum;
}

static long chunk(long count) {
  long sum = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : sum)
  for (long i = 0; i < count; i++)
    sum++;
  return sum;
}

static long critical(long count) {
  long sum = 0;
#pragma omp parallel for
  for (long i = 0; i < count; i++) {
#pragma omp critical
    sum++;
  }
  return sum;
}

#define CASE(name)                                                                                 \
  if (argc == 3 && strcmp(argv[1], #name) == 0)                                                    \
    return name(atol(argv[2])) != atol(argv[2]);

int main(int argc, char **argv) {
  CASE(chain) CASE(stencil) CASE(scattered) CASE(readers) CASE(held) CASE(tree)
  CASE(parallel) CASE(barrier) CASE(chunk) CASE(critical)
  return 2;
}
