cmake_minimum_required(VERSION 3.20)

# Your own application gets the module from its west manifest, and needs no such line.
list(APPEND EXTRA_ZEPHYR_MODULES ${CMAKE_CURRENT_LIST_DIR}/../..)

find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(exercise_watch)

target_sources(app PRIVATE src/main.c)
target_include_directories(app PRIVATE ../models)
