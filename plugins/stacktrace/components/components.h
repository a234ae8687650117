/* The methods that plugin.c registers. */
#pragma once

#include "formats.h"
#include "glue.h"

typedef bt_component_class_initialize_method_status StInitStatus;
typedef bt_message_iterator_class_initialize_method_status StIteratorInitStatus;
typedef bt_message_iterator_class_next_method_status StNextStatus;
typedef bt_message_iterator_class_seek_beginning_method_status StSeekStatus;
typedef bt_message_iterator_class_can_seek_beginning_method_status StCanSeekStatus;

StInitStatus st_sink_init(const StWriterClass *class, bt_self_component_sink *self,
			  const bt_value *params);
bt_component_class_sink_graph_is_configured_method_status
st_sink_configured(bt_self_component_sink *self);
bt_component_class_sink_consume_method_status st_sink_consume(bt_self_component_sink *self);
void st_sink_finalize(bt_self_component_sink *self);

StInitStatus st_source_init(const StReaderClass *class, bt_self_component_source *self,
			    const bt_value *params);
void st_source_finalize(bt_self_component_source *self);
bt_component_class_query_method_status st_source_query(const StReaderClass *class,
						       const char *object, const bt_value *params,
						       const bt_value **result);
StIteratorInitStatus st_source_iterator_init(bt_self_message_iterator *self,
					     bt_self_message_iterator_configuration *configuration,
					     bt_self_component_port_output *port);
void st_source_iterator_finalize(bt_self_message_iterator *self);
StNextStatus st_source_next(bt_self_message_iterator *self, bt_message_array_const batch,
			    uint64_t capacity, uint64_t *count);
StSeekStatus st_source_seek_beginning(bt_self_message_iterator *self);
StCanSeekStatus st_source_can_seek_beginning(bt_self_message_iterator *self, bt_bool *can_seek);

StInitStatus st_filter_init(bt_self_component_filter *self,
			    bt_self_component_filter_configuration *configuration,
			    const bt_value *params, void *data);
void st_filter_finalize(bt_self_component_filter *self);
StIteratorInitStatus st_filter_iterator_init(bt_self_message_iterator *self,
					     bt_self_message_iterator_configuration *configuration,
					     bt_self_component_port_output *port);
void st_filter_iterator_finalize(bt_self_message_iterator *self);
StNextStatus st_filter_next(bt_self_message_iterator *self, bt_message_array_const batch,
			    uint64_t capacity, uint64_t *count);
StSeekStatus st_filter_seek_beginning(bt_self_message_iterator *self);
StCanSeekStatus st_filter_can_seek_beginning(bt_self_message_iterator *self, bt_bool *can_seek);
