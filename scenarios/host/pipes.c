// Threads block on each other through descriptors, with more data than any buffer holds.
//@ flags: -pthread
//@ stdout: pipe by read: 1048576 bytes
//@ stdout: pipe by poll: 1048576 bytes
//@ stdout: socket by select: 1048576 bytes
//@ stdout: socket by epoll: 1048576 bytes
//@ stdout: eventfd: 7
//@ explore: 20
#include <assert.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { SIZE = 1 << 20 };
static char sent[SIZE], received[SIZE + 1];
static int ends[2];

static void *send_all(void *unused) {
  assert(write(ends[1], sent, SIZE) == SIZE);
  close(ends[1]);
  return unused;
}

static void by_read(void) {}

static void by_poll(void) { assert(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1) == 1); }

static void by_select(void) {
  fd_set set;
  FD_ZERO(&set);
  FD_SET(ends[0], &set);
  assert(select(ends[0] + 1, &set, NULL, NULL, NULL) == 1 && FD_ISSET(ends[0], &set));
}

static void by_epoll(void) {
  struct epoll_event event = {.events = EPOLLIN};
  int poller = epoll_create1(0);
  epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event);
  assert(epoll_wait(poller, &event, 1, 60000) == 1);
  close(poller);
}

static void receive(const char *name, void (*await)(void)) {
  pthread_t sender;
  pthread_create(&sender, NULL, send_all, NULL);
  long total = 0, count;
  while (await(), (count = read(ends[0], received + total, SIZE + 1 - total)) > 0) total += count;
  pthread_join(sender, NULL);
  for (int i = 0; i < SIZE; i++) assert(received[i] == sent[i]), received[i] = 0;
  printf("%s: %ld bytes\n", name, total);
}

static void *post(void *event) {
  eventfd_write(*(int *)event, 7);
  return NULL;
}

int main(void) {
  for (int i = 0; i < SIZE; i++) sent[i] = i % 251;
  assert(pipe(ends) == 0);
  receive("pipe by read", by_read);
  assert(pipe(ends) == 0);
  receive("pipe by poll", by_poll);
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  receive("socket by select", by_select);
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  receive("socket by epoll", by_epoll);

  pthread_t poster;
  eventfd_t value;
  int event = eventfd(0, 0);
  pthread_create(&poster, NULL, post, &event);
  eventfd_read(event, &value);
  printf("eventfd: %d\n", (int)value);
}
