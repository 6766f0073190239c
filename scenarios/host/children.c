// Child processes work, and are given the real time that they need.
//@ flags: -pthread
//@ stdout: system: 3
//@ stdout: popen: hello
//@ stdout: posix_spawn: no such file
//@ stdout: vfork: 4
//@ stdout: fork: 5
//@ stdout: shared semaphore: posted in time
//@ stdout: killed: 15
//@ stdout: exec
//@ inexact
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *tick(void *unused) {
  for (;;) usleep(1000);
  return unused;
}

static void *five(void *unused) { return (void *)5; }

static int status_of(pid_t child) {
  int status;
  waitpid(child, &status, 0);
  return status;
}

int main(void) {
  setvbuf(stdout, NULL, _IONBF, 0);
  pthread_t thread;
  pthread_create(&thread, NULL, tick, NULL);
  printf("system: %d\n", WEXITSTATUS(system("exit 3")));

  char line[16];
  FILE *output = popen("echo hello | cat", "r");
  printf("popen: %s", fgets(line, sizeof line, output));
  pclose(output);

  pid_t child;
  char *arguments[] = {"/nonexistent", NULL};
  if (posix_spawn(&child, arguments[0], NULL, NULL, arguments, NULL) == ENOENT)
    puts("posix_spawn: no such file");

  if ((child = vfork()) == 0) _exit(4);
  printf("vfork: %d\n", WEXITSTATUS(status_of(child)));

  if ((child = fork()) == 0) {
    void *result;
    pthread_create(&thread, NULL, five, NULL);
    pthread_join(thread, &result);
    _exit((long)result);
  }
  printf("fork: %d\n", WEXITSTATUS(status_of(child)));

  sem_t *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  sem_init(shared, 1, 0);
  if ((child = fork()) == 0) {
    usleep(20000);
    sem_post(shared);
    sleep(1000);
    _exit(0);
  }
  if (sem_timedwait(shared, &(struct timespec){time(NULL) + 60, 0}) == 0)
    puts("shared semaphore: posted in time");
  kill(child, SIGTERM);
  printf("killed: %d\n", WTERMSIG(status_of(child)));

  execlp("echo", "echo", "exec", NULL);
}
