// `abort` runs the handler, and then ends the program all the same.
//@ stdout: handled
//@ status: 134
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void report(int signal) {
  if (write(1, "handled\n", 8) != 8) _exit(signal);
}

int main(void) {
  signal(SIGABRT, report);
  abort();
}
