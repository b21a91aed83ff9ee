"""The help of each command."""

USAGE = """\
bdx tells from vibration recordings what is wrong with a bearing or gearbox.

  bdx train recordings/ --out=model      # one sub-folder per label, or a manifest CSV
  bdx diagnose model new.csv

Commands:
  inspect     Show what a file holds, and its flaws
  train       Train a model on labelled recordings
  diagnose    Give a model's verdict on new recordings
  evaluate    Score a model on labelled recordings
  screen      Name a machine's faults, with no training
  monitor     Watch machines over time, and say what to repair first
  export      Write a model as an ONNX file
  search      Tune and train a network with a particle swarm
  benchmark   Compare methods over tasks and seeds, your own among them
  reproduce   Run the experiment of a published method
  datasets    List the public data sets, with their licences and traps
  simulate    Write sample recordings to try these on

Run `bdx COMMAND --help` for a command's flags, and `bdx --version` for the version."""

_GIVEN = """\
  --sample_rate_hz=HZ   for files that do not state their rate
  --rpm=RPM             for files that do not state the shaft's speed
  --signal_unit=UNIT    such as g or mm/s, for files that do not state their unit
  --channels=A,B        the channels to use, or one take of several
  --json                print the result as JSON"""
_JOB = """\
  --data_dir=DIR        a folder with the public data set's files, instead of a download
  --workdir=DIR         where results go (default: under runs/); run again to resume
  --seed=N              default 0"""
_BEARING = """\
  --bearing=NAME        6205 or 6203, for files whose manifest names no bearing
  --geometry=BALLS,BALL_DIAMETER,PITCH_DIAMETER[,ANGLE]     any other bearing; the angle in degrees
  --orders=INNER,OUTER,BALL,CAGE      or its data sheet's fault frequencies, over the shaft's
  --tach=CHANNEL[:PULSES]             a tachometer's waveform or pulse times; its pulses a turn"""
_MACHINE = f"""\
{_BEARING}
  --teeth=N,M           of the gear on the shaft and of its mate, and so on for further stages
  --machine_class=NAME  for the ISO 20816-3 zone: medium_rigid (default; 15 to 300 kW),
                        medium_flexible, large_rigid or large_flexible"""
_LOGDIR = "  --logdir=DIR          write the scores for TensorBoard; needs the logs extra"
_CLASSES = "  --classes=CSV         zero-shot: the candidates, as label and attr_<name> columns"

COMMANDS = {
    "inspect": f"""\
Show a file's channels, rate, length and statistics, and what its other columns hold. Points out
clipping, gaps and dead channels.

  bdx inspect pump.csv --report=pump.html

  --report=FILE.html    a page to zoom and measure in, with each channel's waveform and spectra
  --bearing, --geometry, --orders, --teeth     as for screen; they add lines to that page
{_GIVEN}

Reads text, LVM, XLSX, XLS, ODS, MAT, HDF5, WAV, FLAC, TDMS, UFF, NPY, NPZ and Parquet, by their
content.""",
    "train": f"""\
Train a model on a folder with one sub-folder per label, or on a manifest CSV.

  bdx train recordings/ --out=model

  --out=DIR             the new model's folder, which also gets report.html
  --overwrite           replace a model that is already there
  --method=NAME         auto (default), gcnn, ckam, dscnn, sadbn or mlzsl
  --window=N            samples per window (default: up to 0.7 s for auto, else the paper's)
  --adapt_to=DATA       recordings of a new speed or load: a file, a folder or a manifest.
                        They need no labels, and any that they have are never read
  --adaptation=NAME     match (default), which suits any mix of classes; or for a published
                        network adabn, coral, mmd or dann, which need the classes in equal shares
{_LOGDIR}
  --seed=N              default 0
{_BEARING}
{_GIVEN}

With one label only, such as healthy, the model flags departures from it.
With the bearing and the rpm, auto also learns to judge other machines, and can mix rigs.
--helpfull lists every setting of a method.""",
    "diagnose": f"""\
Give a model's verdict on files, on folders, or on the files of a manifest.

  bdx diagnose model new.csv monday/ --report=verdicts.html

  --data=CSV            a manifest, in place of files
  --report=FILE.html    plot each verdict over time
{_CLASSES}
{_BEARING}
{_GIVEN}

A bad file does not stop the others. It makes the exit status 2.""",
    "evaluate": f"""\
Score a model on a folder with one sub-folder per label, or on a manifest CSV.

  bdx evaluate model other-recordings/ --report=score.html

  --report=FILE.html    plot the confusion matrix
  --snr_db=DB           add white noise first; --seed=N varies it
{_CLASSES}
{_BEARING}
{_GIVEN}""",
    "screen": f"""\
Name the faults of a machine from its speed alone, with no training, and say how bad it is.

  bdx screen pump.csv --rpm=1750 --bearing=6205
  bdx screen monday/ plant.csv --rpm=1500 --signal_unit=g     # folders and manifests too

{_MACHINE}
  --data=CSV            a manifest, in place of files
  --report=FILE.html    a page with the findings, and their spectra to zoom and measure in
{_GIVEN}

The true speed is sought from 5% below --rpm to 2% above, and followed if it varies.
Without a bearing, a fault is placed by its pattern.
A bad file does not stop the others. It makes the exit status 2.""",
    "monitor": f"""\
Watch machines over time: which is getting worse, what is wrong, how bad it is, and what to do.

  bdx monitor plant/ --report=plant.html      # a folder for each machine, or a manifest CSV
  bdx monitor pump/ --rpm=1750 --bearing=6205 --signal_unit=g

  --report=FILE.html    a page with the ranking, and each machine's trends and spectra
  --csv=FILE.csv        the ranking as a table
  --machines=CSV        a row of facts for each machine (default: the plant's machines.csv), with
                        the column machine and any named like the flags below
  --repaired=MACHINE@TIME      end its alarms there, and start new baselines; may be repeated
  --date_order=dmy|mdy|ymd     for dates that could be read in two ways
  --fail_on=alert|danger       exit with 3 if the worst alarm is an alert, and with 4 for danger
{_MACHINE}
{_GIVEN}

A recording's time comes from the manifest, the file or its name. A second run reads only new and
changed files. A bad file is listed, and stops nothing.""",
    "export": """\
Write a model as one ONNX file, from raw windows to a verdict. Needs the onnx extra.

  bdx export model --out=model.onnx

  --out=FILE.onnx       its metadata has the labels, sample rate, window, channels and units
  --overwrite           replace a file that is already there
  --json                print the metadata as JSON""",
    "search": f"""\
Tune a model with a particle swarm. Leaves model/, report.html, history.csv and result.json.

  bdx search --data=recordings/manifest.csv
  bdx search --config=demo
  python -m launch.pso_search --config=cwru --config.swarm.iterations=5

  --data=PATH           your own recordings: a manifest CSV, or a folder with one folder per label
  --config=NAME         fit (default) scores on held-out conditions, and keeps an ensemble.
                        demo (simulated), cwru, seu and own (your --data) run the paper's search
  --method=NAME         keep to one network: dscnn, gcnn, ckam, sadbn or mlzsl
{_JOB}
{_LOGDIR}
{_GIVEN}
  --coordinator=ADDRESS:PORT --hosts=N --host_id=I     share the search between hosts

  --config.swarm.size=N         --config.swarm.iterations=N     --config.swarm.prune=false
  --config.train.steps=N        --config.train.checkpoints=N    --config.train.final_steps=N
  --config.time_limit_s=S       --config.swarm.optimizer=improved_pso|pso|ga|firefly|random
  --config.max_parameters=N     --config.ensemble=N             --config.choices.views=A,B

--helpfull lists every setting of a preset. Ctrl-C ends with the best model so far.""",
    "benchmark": f"""\
Compare methods over tasks and seeds. Leaves report.html, result.json and tables/.

  python -m launch.benchmark --dataset=cwru --methods=auto,gcnn --tasks=condition --seeds=5
  bdx benchmark --data=recordings/manifest.csv --methods=gcnn,nets.py:MyNet,sklearn.svm:SVC

  --dataset=NAME        a set that `bdx datasets` lists; --subset and --conditions choose a part
  --data=PATH           or your own recordings: a manifest CSV, or one folder per label
  --methods=A,B         auto, gcnn, ckam, dscnn, sadbn, mlzsl (default: these six), wdcnn,
                        minirocket, or a Flax module or scikit-learn estimator as FILE.py:NAME or
                        MODULE:NAME. ROW=METHOD gives the row another name
  --tasks=A,B           blocks, condition, unit, noise, few_shot, adapt (default: all that fit)
  --seeds=N             how many, from --seed on (default 3)
  --adaptation=A,B      for adapt: match (a network's default), adabn, coral, mmd, dann, none
  --window=N            samples per window for every row (default: each method's own)
  --healthy=LABEL       for the false alarms (default: a label such as healthy or Normal)
{_LOGDIR}
{_JOB}
{_GIVEN}

  --config.conditions=pairs|left_out    --config.snr_db=-4,0    --config.shots=1,5
  --config.ROW.window=N                 --config.gcnn.training.epochs=N

Methods, tasks and seeds that are added later join the same tables. --helpfull lists all flags.""",
    "reproduce": f"""\
Run the experiment of a published method. Leaves report.html, result.json and tables/.

  python -m launch.reproduce --config=gcnn --data_dir=downloads/cwru
  bdx reproduce --config=ckam --config.scale=paper --config.protocol=paper

  --config=NAME         dscnn, gcnn, ckam, sadbn or mlzsl
  --config.scale=quick|paper        minutes (default), or the paper's settings
  --config.protocol=blocked|paper   split in time (default), or shuffle windows, which leaks
  --config.baselines    add the paper's comparison models and ablations
  --data=PATH           your own recordings, with a manifest's condition in place of the load
{_LOGDIR}
{_JOB}
{_GIVEN}

--helpfull lists every setting of a preset.""",
    "datasets": """\
List the public data sets, with each one's size, rate, classes, credit, licence and traps.

  bdx datasets
  bdx datasets paderborn
  bdx search --config.data.source=hit      # uses one

  --json                print the result as JSON""",
    "simulate": """\
Write simulated recordings of a gearbox, healthy and with five faults, one sub-folder per label.

  bdx simulate recordings

  --plant               write a plant for monitor instead: three machines, of which one fails
  --seed=N              another seed gives other runs of the same machine
  --json                print the files as JSON""",
}
