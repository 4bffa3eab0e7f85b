# Makes filters.h of Kconfig: FILTER(name) for each `config SURE_FILTER_NAME` that is on, in order.
/^config SURE_FILTER_/!d
s/^config SURE_FILTER_\([A-Z0-9_]*\).*/#ifdef CONFIG_SURE_FILTER_\1\nFILTER(\L\1\E)\n#endif/
