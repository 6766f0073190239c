// Host threads launch regions that copy in one table, some of them on queues of their own. No
// region may use a device copy that another has yet to fill, or is about to free.
//@ flags: -fopenacc -pthread
//@ options: --runtime builtin
//@ explore: 200
#include <assert.h>
#include <openacc.h>
#include <pthread.h>

int table[32], out[3][32];

void *work(void *number) {
  int t = (long)number, *mine = out[t];
  int queue = t == 0 ? acc_async_sync : t;
#pragma acc parallel loop num_gangs(1) copyin(table) copyout(mine[0:32]) async(queue)
  for (int i = 0; i < 32; i++) mine[i] = table[i] * (t + 1);
  acc_wait(queue);
  return 0;
}

int main(void) {
  pthread_t threads[3];
  for (int i = 0; i < 32; i++) table[i] = i + 1;
  for (long t = 0; t < 3; t++) pthread_create(&threads[t], 0, work, (void *)t);
  for (int t = 0; t < 3; t++) {
    pthread_join(threads[t], 0);
    for (int i = 0; i < 32; i++) assert(out[t][i] == (i + 1) * (t + 1));
  }
}
