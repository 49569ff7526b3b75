#!/bin/sh
exec sh monitored.sh
