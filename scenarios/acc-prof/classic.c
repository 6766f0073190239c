// A tool that was written for callbacks on the directive's own thread meets queued ones, and has two
// races. Its callbacks read `queue`, which the main thread resets just before the wait. They also
// increment `events`, which the construct copies in at a moment of the driver's choosing.
//@ flags: -fopenacc
//@ options: --runtime builtin --acc-prof queued
//@ flaky: Assertion `prof->async == queue' failed
//@ flaky: Assertion `seen == 0' failed
#include <acc_prof.h>
#include <assert.h>
#include <unistd.h>

static int queue = acc_async_sync, events;

static void count(acc_prof_info *prof, acc_event_info *event, acc_api_info *api) {
  assert(prof->async == queue);
  events++;
}

int main(void) {
  static int seen = -1;
  acc_prof_register(acc_ev_compute_construct_start, count, acc_reg);
  acc_prof_register(acc_ev_compute_construct_end, count, acc_reg);

  queue = 12;
#ifdef FIXED
  static int before;
  before = events;
#pragma acc serial async(queue) copyin(before) copyout(seen)
  seen = before;
#pragma acc wait
  queue = acc_async_sync;
#else
#pragma acc serial async(queue) copyin(events) copyout(seen)
  seen = events;
  usleep(1000);
  queue = acc_async_sync;
#pragma acc wait
#endif
  assert(seen == 0);
  assert(events == 2);
}
