-- Prepares Amazon RDS, with or without a PDB, as its master user:  sqlplus admin@HOST:1521/SERVICE @rds.sql
-- The instance archives its redo only while automated backups are on.
-- Afterwards `redotap check` prints the log groups and grants that your own tables need.
WHENEVER SQLERROR EXIT FAILURE
SET VERIFY OFF
ACCEPT password CHAR PROMPT 'Password for REDOTAP: ' HIDE

CREATE USER REDOTAP IDENTIFIED BY "&password";
GRANT CREATE SESSION, LOGMINING, SELECT_CATALOG_ROLE TO REDOTAP;

BEGIN
  rdsadmin.rdsadmin_util.grant_sys_object('DBMS_LOGMNR', 'REDOTAP', 'EXECUTE');
  rdsadmin.rdsadmin_util.grant_sys_object('DBMS_LOGMNR_D', 'REDOTAP', 'EXECUTE');
  rdsadmin.rdsadmin_util.alter_supplemental_logging(p_action => 'ADD');
  -- The default is to keep none. This must cover a day between dictionary builds, and the longest outage.
  rdsadmin.rdsadmin_util.set_configuration(name => 'archivelog retention hours', value => '48');
  COMMIT;
END;
/

-- redotap runs without the rest, and `redotap check` warns of what is lacking.
WHENEVER SQLERROR CONTINUE
BEGIN
  rdsadmin.rdsadmin_util.force_logging(p_enable => true);
END;
/
-- To read a table's definition as it was at a DDL statement.
BEGIN
  rdsadmin.rdsadmin_util.grant_sys_object('DBA_TABLES', 'REDOTAP', 'FLASHBACK');
  rdsadmin.rdsadmin_util.grant_sys_object('DBA_TAB_COLS', 'REDOTAP', 'FLASHBACK');
  rdsadmin.rdsadmin_util.grant_sys_object('DBA_OBJECTS', 'REDOTAP', 'FLASHBACK');
  rdsadmin.rdsadmin_util.grant_sys_object('DBA_CONSTRAINTS', 'REDOTAP', 'FLASHBACK');
  rdsadmin.rdsadmin_util.grant_sys_object('DBA_CONS_COLUMNS', 'REDOTAP', 'FLASHBACK');
  rdsadmin.rdsadmin_util.grant_sys_object('DBA_INDEXES', 'REDOTAP', 'FLASHBACK');
  rdsadmin.rdsadmin_util.grant_sys_object('DBA_IND_COLUMNS', 'REDOTAP', 'FLASHBACK');
END;
/
EXIT
