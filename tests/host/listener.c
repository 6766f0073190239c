// One thread listens for a key that is never pressed, while the other finishes the job.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *listen_for_key(void *unused) {
  char key;
  if (read(0, &key, 1) >= 0) _exit(2);
  return unused;
}

int main(void) {
  pthread_t listener;
  pthread_create(&listener, NULL, listen_for_key, NULL);
  usleep(1000);
  puts("finished");
}
