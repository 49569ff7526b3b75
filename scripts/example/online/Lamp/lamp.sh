#!/bin/sh
# The monitored program. It switches a lamp on twice in a row.
on() { echo "lamp on"; }
off() { echo "lamp off"; }

on
off
on
on
