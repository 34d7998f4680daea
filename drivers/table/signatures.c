/* Binary formats by their first bytes: the module that reads one, or what to do instead. */
#include <dlfcn.h>
#include <string.h>

#include "drivers/table/format.h"
#include "drivers/table/module_places.h"

#define SIGNATURE(bytes) bytes, sizeof(bytes) - 1
#define PACKED "a compressed archive; unpack it first"
#define PICKLE \
    "a Python pickle, which only Python can read; load it there, and save its arrays with " \
    "numpy.savez"
#define IMAGE \
    "an image; stack the frames in an array of frames x height x width, and save it as .npy"
#define FRAME(what) what "; load it with pandas, and save it with to_csv"

static const struct signature {
    const char *bytes;
    size_t size;
    const char *module, *refusal;
} signatures[] = {
    {SIGNATURE("MATLAB 5.0 MAT"), "matlab"},
    {SIGNATURE("MATLAB 7."), "hdf5"},
    {SIGNATURE("\x89HDF\r\n"), "hdf5"},
    {SIGNATURE("PK\3\4"), "zip"},
    {SIGNATURE("PK\5\6"), "zip"},
    {SIGNATURE("RIFF"), "sound"},
    {SIGNATURE("RIFX"), "sound"},
    {SIGNATURE("RF64"), "sound"},
    {SIGNATURE("\x80\2"), .refusal = PICKLE},
    {SIGNATURE("\x80\3"), .refusal = PICKLE},
    {SIGNATURE("\x80\4"), .refusal = PICKLE},
    {SIGNATURE("\x80\5"), .refusal = PICKLE},
    {SIGNATURE("\x1f\x8b"), .refusal = PACKED},
    {SIGNATURE("BZh9"), .refusal = PACKED},
    {SIGNATURE("\xfd\x37zXZ"), .refusal = PACKED},
    {SIGNATURE("\x28\xb5\x2f\xfd"), .refusal = PACKED},
    {SIGNATURE("7z\xbc\xaf"), .refusal = PACKED},
    {SIGNATURE("Rar!\x1a"), .refusal = PACKED},
    {SIGNATURE("\x89PNG"), .refusal = IMAGE},
    {SIGNATURE("\xff\xd8\xff"), .refusal = IMAGE},
    {SIGNATURE("II*\0"), .refusal = IMAGE},
    {SIGNATURE("MM\0*"), .refusal = IMAGE},
    {SIGNATURE("PAR1\x15"), .refusal = FRAME("a Parquet file")},
    {SIGNATURE("ARROW1\0"), .refusal = FRAME("an Arrow or Feather file")},
    {SIGNATURE("\xd0\xcf\x11\xe0"),
     .refusal = "an old (.xls) or encrypted Office file; save it as .xlsx, without a password"},
    {SIGNATURE("TDSm"), .refusal = "a TDMS file of LabVIEW; export it as HDF5 with npTDMS"},
    {SIGNATURE("Octave-1-"), .refusal = "Octave's own binary format; save it with save -v7"},
    {SIGNATURE("fLaC"), .refusal = "a FLAC recording; convert it to .wav"},
};

/* For formats that may start with anything. */
static const struct signature suffixes[] = {
    {".mat", .module = "matlab"}, {".h5", .module = "hdf5"},      {".hdf5", .module = "hdf5"},
    {".pkl", .refusal = PICKLE},  {".pickle", .refusal = PICKLE},
};

static const struct signature *find_signature(const struct input *input, const char *path)
{
    const size_t size = input_available(input);
    for (size_t i = 0; i < LENGTH_OF(signatures); i++)
        if (size >= signatures[i].size &&
            memcmp(input->next, signatures[i].bytes, signatures[i].size) == 0)
            return &signatures[i];
    for (size_t i = 0; i < LENGTH_OF(suffixes); i++)
        if (g_str_has_suffix(path, suffixes[i].bytes) &&
            (suffixes[i].refusal || memchr(input->next, 0, size)))
            return &suffixes[i];
    return NULL;
}

/* The modules lie at a fixed place from the program, in the build folder or where it is installed.
 * One stays loaded for good. */
static container_lister *load_module(const char *name, struct error *error)
{
    g_autofree char *symbol = g_strconcat(name, "_list", NULL);
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(program ?: "/");
    g_autofree char *places = g_canonicalize_filename(MODULES_INSTALLED, folder);
    g_autofree char *built = g_strdup_printf("%s/" MODULES_BUILT "/%s.so", folder, name);
    g_autofree char *installed = g_strdup_printf("%s/%s.so", places, name);
    container_lister *list = NULL;
    void *module = dlopen(g_file_test(built, G_FILE_TEST_EXISTS) ? built : installed, RTLD_LAZY);
    if (!module || !(list = dlsym(module, symbol)))
        error_runtime(error,
                      "the reader of this format cannot be loaded (%s); install the program "
                      "again, or restart it if it has been upgraded",
                      dlerror());
    return list;
}

bool signature_find(const struct input *input, const char *path, container_lister **list,
                    struct error *error)
{
    const struct signature *signature = find_signature(input, path);
    *list = signature && signature->module ? load_module(signature->module, error) : NULL;
    if (signature && signature->refusal)
        return error_input(error, "this is %s", signature->refusal);
    return !signature || *list;
}
