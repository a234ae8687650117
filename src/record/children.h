/*
 * Finds the program's descendants that live on after it, such as a daemon. To adopt them would
 * change what getppid() tells them. So they are known by a variable that they inherit or, if they
 * have overwritten their environment, by the recording's files that they have mapped.
 */
#pragma once

#include "record/capture.h"

/* Sets the variable. */
void st_children_mark(StCapture *capture);
/* Gives them a moment to end, then adds those that have not to what the recording lacks. */
void st_children_look_for(StCapture *capture);
/* For a recording that they go on writing to: tells the user so, with no wait. */
void st_children_tell_of_recorded(const StCapture *capture);
