// An event that is fulfilled twice is misuse, although its task is long gone.
//@ flags: -fopenmp
//@ options: --runtime builtin
//@ status: 1
//@ stdout: the task ran
//@ stderr: event is invalid or has already been fulfilled
#include <omp.h>
#include <stdio.h>

int main(void) {
  omp_event_handle_t event;
#pragma omp task detach(event)
  puts("the task ran");
  omp_fulfill_event(event);
#pragma omp taskwait
  omp_fulfill_event(event);
}
