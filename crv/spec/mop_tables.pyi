from crv.spec.lalr import Tables

TABLES: Tables
