/* Code with `placement: ram`. The MPU lets .ramfunc execute, and not .data. */
. = ALIGN(4);
*(".data.flashforest_code*")
