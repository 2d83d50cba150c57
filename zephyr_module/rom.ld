/* Gathers the models with `placement: {section: .flashforest}` in one run of flash. */
SECTION_PROLOGUE(flashforest,,)
{
	. = ALIGN(4);
	__flashforest_start = .;
	*(.flashforest)
	*(".flashforest.*")
	. = ALIGN(4);
	__flashforest_end = .;
} GROUP_ROM_LINK_IN(RAMABLE_REGION, ROMABLE_REGION)
