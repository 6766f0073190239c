// The futex operations that libc itself does not use.
//@ flags: -pthread
//@ explore: 100
#include <assert.h>
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

static int first, second;

static long futex(int *word, int operation, int value, long limit, int *other, int last) {
  return syscall(SYS_futex, word, operation | FUTEX_PRIVATE_FLAG, value, limit, other, last);
}

static void *wait_on_first(void *bits) {
  assert(futex(&first, FUTEX_WAIT_BITSET, 0, 0, NULL, (long)bits) == 0);
  return NULL;
}

int main(void) {
  assert(futex(&first, FUTEX_WAIT, 1, 0, NULL, 0) == -1 && errno == EAGAIN);
  assert(futex(NULL, FUTEX_WAIT, 0, 0, NULL, 0) == -1 && errno == EFAULT);
  pthread_t threads[4];
  for (long i = 0; i < 4; i++) pthread_create(&threads[i], NULL, wait_on_first, (void *)(1L << i));
  sleep(1);

  assert(futex(&first, FUTEX_WAKE_BITSET, 9, 0, NULL, 1 << 2) == 1);
  pthread_join(threads[2], NULL);
  assert(futex(&first, FUTEX_CMP_REQUEUE, 0, 2, &second, 1) == -1 && errno == EAGAIN);
  assert(futex(&first, FUTEX_CMP_REQUEUE, 0, 2, &second, 0) == 2);
  int add_if_negative = FUTEX_OP(FUTEX_OP_ADD, -3, FUTEX_OP_CMP_LT, 0);
  assert(futex(&first, FUTEX_WAKE_OP, 9, 9, &second, add_if_negative) == 1 && second == -3);
  assert(futex(&first, FUTEX_WAKE_OP, 9, 9, &second, add_if_negative) == 2 && second == -6);
  for (int i = 0; i < 4; i++)
    if (i != 2) pthread_join(threads[i], NULL);
}
