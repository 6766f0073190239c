// Queued callbacks bracket the real work, run on another thread, and keep each thread's pairs nested
// with their tool_info, also when two threads feed one queue. The host has no queue, and delivers at once.
//@ flags: -fopenacc -pthread
//@ options: --runtime builtin --acc-prof queued
//@ explore: 1000
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

#include "profiler.h"

struct record {
  acc_event_t start;
  long queue;
};

static _Thread_local int meets_directives;
static _Atomic int starts, ends, on_host;
static int value, others[2];

static void note(acc_prof_info *prof, acc_event_info *event, acc_api_info *api) {
  acc_event_t type = prof->event_type;
  if (prof->async == acc_async_sync)
    return;
  assert(meets_directives == (prof->device_type == acc_device_host));
  on_host += meets_directives;
  if (type == acc_ev_update_start || type == acc_ev_update_end) {
    assert(value == (type == acc_ev_update_end ? 42 : 0));
    assert(acc_is_present(&value, sizeof value));
  }
  struct record *record = event->other_event.tool_info;
  if (is_start(type)) {
    assert(!record);
    record = event->other_event.tool_info = malloc(sizeof *record);
    *record = (struct record){type, prof->async};
    starts++;
  } else {
    assert(record->start == type - 1 && record->queue == prof->async);
    free(record);
    ends++;
  }
}

static void *feed(void *other) {
  meets_directives = 1;
  acc_copyin_async(other, sizeof(int), 2);
  acc_copyout_async(other, sizeof(int), 2);
  return NULL;
}

int main(void) {
  for (int event = acc_ev_enter_data_start; event <= acc_ev_compute_construct_end; event++)
    acc_prof_register(event, note, acc_reg);
  meets_directives = 1;
#pragma acc enter data create(value)
  pthread_t thread;
  pthread_create(&thread, NULL, feed, &others[0]);
#pragma acc serial async(1) present(value)
  value = 42;
#pragma acc update self(value) async(1)
  feed(&others[1]);
  pthread_join(thread, NULL);
#pragma acc wait
  assert(starts == 8 && ends == 8 && on_host == 0);

  acc_set_device_type(acc_device_host);
#pragma acc serial async(1) copy(value)
  value++;
#pragma acc enter data copyin(value) async(1)
  assert(starts == 10 && ends == 10 && on_host == 4);
}
