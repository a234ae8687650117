/* source.stacktrace.lttng. It emits source.ctf.fs's messages, not records, so it is no reader. */
#pragma once

#include "components/components.h"

extern const char st_lttng_description[];
extern const char st_lttng_help[];
extern const StParamSpec st_lttng_params[];

StInitStatus st_lttng_init(bt_self_component_source *self,
			   bt_self_component_source_configuration *configuration,
			   const bt_value *params, void *data);
void st_lttng_finalize(bt_self_component_source *self);
bt_component_class_query_method_status st_lttng_query(bt_self_component_class_source *self,
						      bt_private_query_executor *executor,
						      const char *object, const bt_value *params,
						      void *data, const bt_value **result);

StIteratorInitStatus st_lttng_iterator_init(bt_self_message_iterator *self,
					    bt_self_message_iterator_configuration *configuration,
					    bt_self_component_port_output *port);
void st_lttng_iterator_finalize(bt_self_message_iterator *self);
StNextStatus st_lttng_next(bt_self_message_iterator *self, bt_message_array_const batch,
			   uint64_t capacity, uint64_t *count);
StSeekStatus st_lttng_seek_beginning(bt_self_message_iterator *self);
StCanSeekStatus st_lttng_can_seek_beginning(bt_self_message_iterator *self, bt_bool *can_seek);
