// Every kind of POSIX lock keeps its promise on every schedule.
//@ flags: -pthread
//@ stdout: 100 items, sum 5050
//@ stdout: counters 20 20 20 20 20, once 1, serial 1
//@ stdout: recovered a robust mutex
//@ explore: 200
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>

enum { THREADS = 4, ITEMS = 100 };
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, inheriting, robust;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_spinlock_t spinlock;
static pthread_barrier_t barrier;
static sem_t semaphore;
static int slot, taken, sum, counters[5], onces, serials;

// Loses updates unless a lock is held.
static void bump(int *counter) {
  int seen = *counter;
  sched_yield();
  *counter = seen + 1;
}

static void initialise(void) { bump(&onces); }

static void *work(void *unused) {
  pthread_once(&once, initialise);
  for (int i = 0; i < ITEMS / THREADS; i++) {
    pthread_mutex_lock(&mutex);
    while (!slot) pthread_cond_wait(&changed, &mutex);
    sum += slot, slot = 0, taken++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
  }
  if (pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD) serials++;
  assert(taken == ITEMS);
  for (int i = 0; i < 5; i++) {
    pthread_mutex_lock(&inheriting), bump(&counters[0]), pthread_mutex_unlock(&inheriting);
    pthread_rwlock_wrlock(&rwlock), bump(&counters[1]), pthread_rwlock_unlock(&rwlock);
    pthread_spin_lock(&spinlock), bump(&counters[2]), pthread_spin_unlock(&spinlock);
    sem_wait(&semaphore), bump(&counters[3]), sem_post(&semaphore);
    flockfile(stdout), bump(&counters[4]), funlockfile(stdout);
  }
  return unused;
}

static void *abandon(void *unused) {
  pthread_mutex_lock(&robust);
  sem_post(&semaphore);
  sched_yield();
  return unused;
}

int main(void) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
  pthread_mutex_init(&inheriting, &attributes);
  pthread_spin_init(&spinlock, 0);
  pthread_barrier_init(&barrier, NULL, THREADS);
  sem_init(&semaphore, 0, 1);

  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, NULL);
  for (int item = 1; item <= ITEMS; item++) {
    pthread_mutex_lock(&mutex);
    while (slot) pthread_cond_wait(&changed, &mutex);
    slot = item;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&mutex);
  }
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  printf("%d items, sum %d\n", taken, sum);
  printf("counters %d %d %d %d %d, once %d, serial %d\n", counters[0], counters[1], counters[2],
         counters[3], counters[4], onces, serials);

  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&robust, &attributes);
  sem_wait(&semaphore);
  pthread_create(&threads[0], NULL, abandon, NULL);
  sem_wait(&semaphore);
  if (pthread_mutex_lock(&robust) == EOWNERDEAD) puts("recovered a robust mutex");
}
