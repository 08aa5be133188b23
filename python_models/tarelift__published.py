def model(dbt, session):
    from tarelift.runners.dbt.publish import publish_tables

    invocation = dbt.ref("tarelift__invocation")
    settings = dbt.ref("tarelift__stg_settings")
    dbt.ref("tarelift__history")
    return publish_tables(session, invocation, settings)
