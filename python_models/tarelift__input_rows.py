def model(dbt, session):
    from tarelift.nightly.read import read_inputs

    settings = dbt.ref("tarelift__stg_settings")
    experiments = dbt.ref("tarelift__stg_experiments")
    placebos = dbt.ref("tarelift__stg_placebos")
    return read_inputs(session, settings, experiments=experiments, placebos=placebos)
