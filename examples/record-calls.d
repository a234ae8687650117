#!/usr/sbin/dtrace -s
/*
 * Records kernel calls, with their time, CPU and thread, for source.stacktrace.dtrace.
 *
 *     dtrace -s record-calls.d [-c COMMAND] FUNCTIONS FUNCTION
 *
 * The entries and returns of FUNCTIONS, a glob, become calls. Each instruction of FUNCTION becomes
 * a mark; that takes the kinst provider of FreeBSD 14. For no marks, give "none": DTrace has no
 * default for an argument in a probe's name. Pipe standard error too: drops are told there.
 *
 * This script has not been run against a real DTrace.
 */
#pragma D option quiet
#pragma D option zdefs
#pragma D option bufsize=32m
#pragma D option switchrate=50hz

dtrace:::BEGIN
{
	printf("TIME(ns) CPU PID TID PROBE EXECNAME\n");
}

fbt::$1:entry,
fbt::$1:return,
kinst::$2:
/pid != $pid && execname != "babeltrace2"/
{
	printf("%d %d %d %d %s:%s:%s:%s %s\n", timestamp, cpu, pid, tid,
	    probeprov, probemod, probefunc, probename, execname);
}
