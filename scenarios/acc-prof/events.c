// Every event, with what it says. The runtime finds the tool by its acc_register_library, and the
// callbacks ask about mapped data while it is being mapped. A `*` marks an implicit event.
//@ flags: -fopenacc
//@ options: --runtime builtin
//@ stdout: 100 enter data: init*[ ] enter[ alloc create upload[ ] wait*[ ] ]
//@ stdout: 101 parallel: compute@7[ enter*@7[ ] alloc*@7 upload*@7[ ] launch*@7(main$_omp_fn$0,3,2,32)[ ] exit*@7[ ] ]
//@ stdout: 104 update: wait@7[ free* ] update[ download[ ] wait*[ ] ]
//@ stdout: 105 update: update@-1[ upload@-1[ ] ]
//@ stdout: 106 wait: wait@-1[ ] wait@7[ ]
//@ stdout: 107 exit data: exit[ download[ ] delete wait*[ ] free ]
//@ stdout: 108 routine: alloc free
//@ stdout: 109 routine: enter[ alloc create ]
//@ stdout: 110 routine: shutdown[ delete free ]
//@ stdout: 111 routine: init[ ]
//@ stdout: runtime_shutdown
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "profiler.h"

static const char *const PARENTS[] = {
    [acc_construct_parallel] = "parallel",     [acc_construct_data] = "data",
    [acc_construct_enter_data] = "enter data", [acc_construct_exit_data] = "exit data",
    [acc_construct_host_data] = "host_data",   [acc_construct_update] = "update",
    [acc_construct_wait] = "wait",             [acc_construct_runtime_api] = "routine"};
static int values[64], line;

static void show(acc_prof_info *prof, acc_event_info *event, acc_api_info *api) {
  acc_event_t type = prof->event_type;
  acc_data_event_info *data = &event->data_event;
  acc_launch_event_info *launch = &event->launch_event;
  assert(prof->thread_id == 0 && prof->device_type == acc_device_nvidia && api->device_api == acc_device_api_cuda);
  if (type == acc_ev_runtime_shutdown) {
    printf("\nruntime_shutdown\n");
    return;
  }
  assert(strstr(prof->src_file, "events.c") && !strcmp(prof->func_name, "main"));
  if (prof->line_no != line)
    printf("%s%d %s:", line ? "\n" : "", prof->line_no, PARENTS[data->parent_construct]);
  line = prof->line_no;

  if (is_end(type)) {
    assert(*(acc_event_t *)data->tool_info == type - 1);
    free(data->tool_info);
    printf(" ]");
    return;
  }
  assert(!data->tool_info);
  printf(" %s%s", EVENT_NAMES[type], data->implicit ? "*" : "");
  if (prof->async != acc_async_sync)
    printf("@%ld", prof->async);
  if (type == acc_ev_create || type == acc_ev_enqueue_download_start ||
      (type == acc_ev_enqueue_upload_start && !data->implicit)) {
    assert(data->host_ptr == values && data->bytes == sizeof values);
    assert(acc_deviceptr(values) == data->device_ptr && acc_hostptr((void *)data->device_ptr) == values);
  }
  if (type == acc_ev_enqueue_launch_start)
    printf("(%s,%lu,%lu,%lu)", launch->kernel_name, launch->num_gangs, launch->num_workers, launch->vector_length);
  if (is_start(type)) {
    *(acc_event_t *)(data->tool_info = malloc(sizeof type)) = type;
    printf("[");
  }
}

void acc_register_library(acc_prof_reg reg, acc_prof_reg unreg, acc_prof_lookup_func lookup) {
  assert(!lookup("acc_no_such_routine"));
  register_all(reg, show);
}

int main(void) {
#line 100
#pragma acc enter data copyin(values)
#pragma acc parallel loop gang worker vector num_gangs(3) num_workers(2) vector_length(32) async(7)
  for (int i = 0; i < 64; i++)
    values[i] = i;
#pragma acc update self(values) wait(7)
#pragma acc update device(values) async
#pragma acc wait
#pragma acc exit data copyout(values)
  acc_free(acc_malloc(100));
  acc_create(values, sizeof values);
  acc_shutdown(acc_device_nvidia);
  acc_init(acc_device_nvidia);
}
