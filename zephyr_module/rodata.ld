/* Gathers the models with `placement: {section: .flashforest}` in one run of flash. */
. = ALIGN(4);
__flashforest_start = .;
*(.flashforest)
*(".flashforest.*")
. = ALIGN(4);
__flashforest_end = .;
